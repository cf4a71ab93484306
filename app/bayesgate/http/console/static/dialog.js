// The dialog that shows what a change would do, before it offers to make it.

import { button, hint, html, problem, row, show, tick, turns } from "./dom.js";
import { announce, announceFailure, changes } from "./outcome.js";

// A dry run holds the ledger, so one is not started for every key.
const TYPING_MILLISECONDS = 250;

function open(title, body, { consent, go } = {}) {
  const dialog = html("dialog", { "aria-labelledby": "dialog-title", onclose: () => dialog.remove() });
  const close = button(go ? "Cancel" : "Close", () => dialog.close());
  // Focus starts on the title, so that a held Enter key confirms nothing.
  const top = html("h2", { id: "dialog-title", tabindex: -1, autofocus: true }, title);
  document.body.append(show(dialog, top, body, html("footer", {}, row(consent, close, go))));
  dialog.showModal();
  return { dialog, close, top };
}

export async function inspect(title, load) {
  const body = html("div", { class: "stack" }, hint("Loading…"));
  open(title, body);
  show(body, await load().catch(problem));
}

/**
 * `preview` runs at first and whenever one of `fields` changes. It gives `{ body, label, danger, run }`,
 * with no `run` if nothing can be done. `run` makes the change and gives its outcome, for `announce`.
 * If it also gives `consent`, a box with those words must be ticked first.
 */
export function propose(title, fields, preview) {
  const nextTurn = turns();
  const options = html("fieldset", { class: "stack", oninput: () => refresh(TYPING_MILLISECONDS) }, fields);
  const outlook = html("fieldset", { class: "stack", "aria-live": "polite" });
  const failure = html("div", {});
  const go = button("Confirm", confirm);
  const consent = html("fieldset", {});
  const { dialog, close, top } = open(title, [options, outlook, failure], { consent, go });
  dialog.addEventListener("cancel", (event) => close.disabled && event.preventDefault());
  let plan = null;

  async function refresh(delay = 0) {
    const isNewest = nextTurn();
    go.disabled = true;
    show(failure);
    show(consent);
    show(outlook, hint("Checking what this would do…"));
    await new Promise((resolve) => setTimeout(resolve, delay));
    if (!isNewest()) return;
    const found = await preview().catch((error) => ({ body: problem(error) }));
    if (!isNewest()) return;
    plan = found;
    const agreed = html("input", { type: "checkbox", onchange: () => (go.disabled = !agreed.checked) });
    show(outlook, plan.body);
    show(consent, plan.consent && tick(plan.consent, agreed));
    show(go, plan.label ?? "Confirm");
    go.className = plan.danger ? "danger" : "primary";
    go.disabled = !plan.run || Boolean(plan.consent);
  }

  function setBusy(busy) {
    options.disabled = outlook.disabled = consent.disabled = go.disabled = close.disabled = busy;
    top.focus({ preventScroll: true });
  }

  /** What was agreed to no longer holds, and the next plan may be quite another. */
  function withdraw(refusal) {
    go.disabled = true;
    show(outlook);
    show(consent);
    show(failure, problem(refusal), row(button("Check again", () => (top.focus(), refresh()))));
  }

  async function confirm() {
    setBusy(true);
    show(failure, hint("Working…"));
    try {
      announce(await plan.run());
      dialog.close();
    } catch (error) {
      changes.dispatchEvent(new Event("failed"));
      setBusy(false);
      // After a lost reply the plan must stand, so that a retry asks for the very same change.
      if (error.status < 500) withdraw(error);
      else show(failure, problem(error), hint("The change may have been made all the same: see History."));
      failure.scrollIntoView({ block: "center" });
      if (!dialog.open) announceFailure(error);
    }
  }

  refresh();
}
