// Sign in, show the page that the address names, and keep it fresh.

import { isSignedIn, session, signIn, signOut } from "./api.js";
import { button, hint, problem, show, turns } from "./dom.js";
import { fillSlots, forgetKept } from "./kept.js";
import { changes } from "./outcome.js";
import { currentPage } from "./pages.js";
import { loadStatus, statusChips, unknownStatus } from "./status.js";
import { currentVisit, followLink, listAddress, noteListVisit } from "./visits.js";

const REFRESH_MILLISECONDS = 15_000;

const part = (id) => document.getElementById(id);
const nameOf = (control) => control.getAttribute("aria-label") ?? control.hash ?? control.textContent;
const focusedControl = () => part("page").contains(document.activeElement) && document.activeElement;
const currentPlace = () => ({ focused: focusedControl(), scrolled: scrollY });
const [nextStatus, nextPage] = [turns(), turns()];
let shown = null; // the page that the address names, with its visit

function drawStatus() {
  const [isNewest, status] = [nextStatus(), loadStatus()];
  status.then(statusChips, unknownStatus).then((chips) => isNewest() && show(part("live-model"), chips));
  return status;
}

/** Give the focus back to a control, or to the one that was drawn in its place, or else to the outcome. */
function refocus(control) {
  const controls = [...part("page").querySelectorAll("a, button:enabled, [aria-label]:enabled")];
  const twin = controls.find((each) => nameOf(each) === nameOf(control));
  const instead = twin ?? part(part("outcome").firstChild ? "outcome" : "page");
  (control.isConnected && !control.disabled ? control : instead).focus({ preventScroll: true });
}

async function draw() {
  const [isNewest, page, { load, query, visit }] = [nextPage(), part("page"), shown];
  page.setAttribute("aria-busy", true);
  const content = await load({ query, visit, status: drawStatus(), redraw: draw }).catch((error) => [
    problem(error),
    button("Try again", draw),
  ]);
  if (!isNewest()) return;
  const { focused, scrolled } = visit.place ?? currentPlace();
  visit.place = null;
  if (content !== page.firstChild) fillSlots(show(page, content));
  page.setAttribute("aria-busy", false);
  if (scrollY !== scrolled) scrollTo(0, scrolled);
  if (focused) refocus(focused);
}

function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

function markTabs() {
  for (const tab of document.querySelectorAll("nav a")) {
    const name = tab.hash.slice(1).split("?")[0];
    tab.href = listAddress(name);
    tab.ariaCurrent = name === shown.tab ? "page" : null;
    if (tab.ariaCurrent) document.title = `${tab.textContent} · bayesgate`;
  }
}

function arrive() {
  closeDialogs();
  part("sign-in").hidden = isSignedIn();
  part("console").hidden = !isSignedIn();
  if (!isSignedIn()) return part("token").focus();
  const left = shown;
  if (left) left.visit.place ??= currentPlace();
  shown = { ...currentPage(), visit: currentVisit() };
  if (!shown.isItem) noteListVisit(shown.name, shown.visit);
  markTabs();
  show(part("outcome"));
  // A new search replaces only its list, so that the next one can be typed meanwhile.
  const listing = left?.load === shown.load && !shown.isItem && part("page").querySelector(".listing");
  show(listing || part("page"), hint("Loading…"));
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
  show(part("outcome"));
  forgetKept();
  shown = null;
  show(part("sign-in-problem"), reason && problem(reason));
  arrive();
});

changes.addEventListener("done", ({ detail: outcome }) => {
  if (!isSignedIn()) return;
  const dismiss = () => (show(part("outcome")), part("page").focus({ preventScroll: true }));
  outcome.append(button("Dismiss", dismiss, { class: "quiet" }));
  show(part("outcome"), outcome);
  draw();
});

// A refusal or a lost reply often means that the live model is no longer the one shown.
changes.addEventListener("failed", () => isSignedIn() && draw());

function refresh() {
  if (!isSignedIn() || document.hidden || document.querySelector("dialog")) return;
  if (!shown.isRefreshed) drawStatus();
  else if (part("page").ariaBusy !== "true") draw();
}

// By its second half, a double click may be on another button: the next row's, or a new Undo.
function ignoreDoubleClick(event) {
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}

setInterval(refresh, REFRESH_MILLISECONDS);
document.addEventListener("visibilitychange", refresh);
addEventListener("click", ignoreDoubleClick, { capture: true });
for (const tab of document.querySelectorAll("nav a")) tab.addEventListener("click", followLink);
addEventListener("popstate", arrive);
history.scrollRestoration = "manual";
arrive();
