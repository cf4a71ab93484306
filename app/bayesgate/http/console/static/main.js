// Sign in, show the page that the address names, and keep it fresh.

import { isSignedIn, session, signIn, signOut } from "./api.js";
import { changes } from "./dialog.js";
import { button, hint, problem, show, turns } from "./dom.js";
import { fillSlots, forgetKept } from "./kept.js";
import { currentPage } from "./pages.js";
import { loadStatus, statusChips, unknownStatus } from "./status.js";

const REFRESH_MILLISECONDS = 15_000;

const part = (id) => document.getElementById(id);
const nameOf = (control) => control.getAttribute("aria-label") ?? control.textContent;
const [nextStatus, nextPage] = [turns(), turns()];

function drawStatus() {
  const [isNewest, status] = [nextStatus(), loadStatus()];
  status.then(statusChips, unknownStatus).then((chips) => isNewest() && show(part("live-model"), chips));
  return status;
}

/** Give the focus back to a control, or to the one that was drawn in its place. */
function refocus(page, control) {
  const twin = () => [...page.querySelectorAll("a, button")].find((each) => nameOf(each) === nameOf(control));
  (control.isConnected ? control : (twin() ?? page)).focus({ preventScroll: true });
}

async function draw() {
  const [isNewest, page] = [nextPage(), part("page")];
  page.setAttribute("aria-busy", true);
  const content = await currentPage()
    .load({ status: drawStatus(), redraw: draw })
    .catch((error) => [problem(error), button("Try again", draw)]);
  if (!isNewest()) return;
  const focused = page.contains(document.activeElement) && document.activeElement;
  if (content !== page.firstChild) fillSlots(show(page, content));
  page.setAttribute("aria-busy", false);
  if (focused) refocus(page, focused);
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
    tab.ariaCurrent = tab.hash === currentPage().tab ? "page" : null;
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
  nextStatus();
  nextPage();
  show(part("page"));
  show(part("live-model"));
  forgetKept();
  show(part("sign-in-problem"), reason && problem(reason));
  arrive();
});

changes.addEventListener("done", ({ detail: outcome }) => {
  if (!isSignedIn()) return;
  show(part("outcome"), outcome);
  scrollTo(0, 0);
  draw();
});

// A refusal or a lost reply often means that the live model is no longer the one shown.
changes.addEventListener("failed", () => isSignedIn() && draw());

function refresh() {
  if (!isSignedIn() || document.hidden || document.querySelector("dialog")) return;
  if (!currentPage().isRefreshed) drawStatus();
  else if (part("page").ariaBusy !== "true") draw();
}

setInterval(refresh, REFRESH_MILLISECONDS);
document.addEventListener("visibilitychange", refresh);
addEventListener("hashchange", () => (arrive(), scrollTo(0, 0)));
arrive();
