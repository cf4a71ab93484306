// Sign in, show the page that the address names, and keep it fresh.

import { isSignedIn, session, signIn, signOut } from "./api.js";
import { changes } from "./dialog.js";
import { button, hint, notice, problem, show, turns } from "./dom.js";
import { explainPage } from "./explain.js";
import { historyPage } from "./history.js";
import { overviewPage } from "./overview.js";
import { reportersPage } from "./reporters.js";
import { settingsPage } from "./settings.js";
import { loadStanding, standingChips, unknownStanding } from "./standing.js";
import { versionsPage } from "./versions.js";

const PAGES = new Map([
  ["#overview", overviewPage],
  ["#reporters", reportersPage],
  ["#versions", versionsPage],
  ["#explain", explainPage],
  ["#settings", settingsPage],
  ["#history", historyPage],
]);
const REFRESH_MILLISECONDS = 30_000;

const part = (id) => document.getElementById(id);
const currentHash = () => (PAGES.has(location.hash) ? location.hash : "#overview");
const nameOf = (control) => control.getAttribute("aria-label") ?? control.textContent;
const [nextStanding, nextPage] = [turns(), turns()];

function drawStanding() {
  const [isNewest, standing] = [nextStanding(), loadStanding()];
  standing.then(standingChips, unknownStanding).then((chips) => isNewest() && show(part("standing"), chips));
  return standing;
}

async function draw() {
  const [isNewest, page] = [nextPage(), part("page")];
  page.setAttribute("aria-busy", true);
  const content = await PAGES.get(currentHash())({ standing: drawStanding(), redraw: draw }).catch(
    (error) => [problem(error), button("Try again", draw)],
  );
  if (!isNewest()) return;
  const focused = page.contains(document.activeElement) && nameOf(document.activeElement);
  show(page, content).setAttribute("aria-busy", false);
  if (!focused) return;
  const twin = [...page.querySelectorAll("a, button")].find((control) => nameOf(control) === focused);
  (twin ?? page).focus({ preventScroll: true });
}

function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

function arrive() {
  closeDialogs();
  show(part("outcome"));
  part("sign-in").hidden = isSignedIn();
  part("console").hidden = !isSignedIn();
  if (!isSignedIn()) return part("token").focus();
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.hash === currentHash() ? "page" : null;
    if (tab.ariaCurrent) document.title = `${tab.textContent} · bayesgate`;
  }
  show(part("page"), hint("Loading…"));
  draw();
}

part("sign-in").addEventListener("submit", async (event) => {
  event.preventDefault();
  show(part("sign-in-problem"));
  try {
    await signIn(part("token").value.trim());
    part("token").value = "";
    arrive();
  } catch (error) {
    show(part("sign-in-problem"), problem(error));
  }
});

part("sign-out").addEventListener("click", () => signOut());

session.addEventListener("ended", ({ detail: reason }) => {
  // Answers still on their way must not be shown.
  nextStanding();
  nextPage();
  show(part("page"));
  show(part("standing"));
  show(part("sign-in-problem"), reason && problem(reason));
  arrive();
});

changes.addEventListener("done", ({ detail: { tone, words } }) => {
  if (!isSignedIn()) return;
  show(part("outcome"), notice(tone, words));
  scrollTo(0, 0);
  draw();
});

// A refusal or a lost reply often means that the live model is no longer the one shown.
changes.addEventListener("failed", () => isSignedIn() && drawStanding());

function refresh() {
  if (!isSignedIn() || document.hidden || document.querySelector("dialog")) return;
  // The other pages hold what the operator is typing or picking.
  if (currentHash() !== "#overview") drawStanding();
  else if (part("page").ariaBusy !== "true") draw();
}

setInterval(refresh, REFRESH_MILLISECONDS);
document.addEventListener("visibilitychange", refresh);
addEventListener("hashchange", arrive);
arrive();
