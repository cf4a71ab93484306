// The dialog that shows what a change would do, before it offers to make it.

import { button, hint, html, notice, problem, row, show, tick, turns } from "./dom.js";

// A dry run holds the ledger, so one is not started for every key.
const TYPING_MILLISECONDS = 250;

export const changes = new EventTarget();

function open(title, body, ...actions) {
  const dialog = html("dialog", { "aria-labelledby": "dialog-title", onclose: () => dialog.remove() });
  const close = button(actions.length ? "Cancel" : "Close", () => dialog.close());
  // Focus starts on the title, so that a held Enter key confirms nothing.
  const top = html("h2", { id: "dialog-title", tabindex: -1, autofocus: true }, title);
  document.body.append(show(dialog, top, body, html("footer", {}, row(close, actions))));
  dialog.showModal();
  return { dialog, close };
}

export async function inspect(title, load) {
  const body = html("div", { class: "stack" }, hint("Loading…"));
  open(title, body);
  show(body, await load().catch(problem));
}

/**
 * `preview` runs at first and whenever one of `fields` changes. It gives `{ body, label, danger, run }`,
 * with no `run` if nothing can be done. `run` makes the change and gives the words that announce it.
 * If it also gives `consent`, a box with those words must be ticked first.
 */
export function propose(title, fields, preview) {
  const nextTurn = turns();
  const options = html("fieldset", { class: "stack", oninput: () => refresh(TYPING_MILLISECONDS) }, fields);
  const outlook = html("fieldset", { class: "stack", "aria-live": "polite" });
  const failure = html("div", {});
  const go = button("Confirm", confirm);
  const { dialog, close } = open(title, [options, outlook, failure], go);
  let plan = null;

  async function refresh(delay = 0) {
    const isNewest = nextTurn();
    go.disabled = true;
    show(outlook, hint("Checking what this would do…"));
    await new Promise((resolve) => setTimeout(resolve, delay));
    if (!isNewest()) return;
    const found = await preview().catch((error) => ({ body: problem(error) }));
    if (!isNewest()) return;
    plan = found;
    const agreed = html("input", { type: "checkbox", onchange: () => (go.disabled = !agreed.checked) });
    show(outlook, plan.body, plan.consent && tick(plan.consent, agreed));
    show(go, plan.label ?? "Confirm");
    go.className = plan.danger ? "danger" : "primary";
    go.disabled = !plan.run || Boolean(plan.consent);
  }

  function setBusy(busy) {
    options.disabled = outlook.disabled = go.disabled = close.disabled = busy;
    dialog.oncancel = (event) => busy && event.preventDefault();
  }

  async function confirm(event) {
    if (event.detail > 1) return; // the second half of a double click
    setBusy(true);
    show(failure, hint("Working…"));
    try {
      announce("good", await plan.run());
      dialog.close();
    } catch (error) {
      const isRefused = error.status < 500;
      changes.dispatchEvent(new Event("failed"));
      setBusy(false);
      show(
        failure,
        problem(error),
        !isRefused && hint("The change may have been made all the same: see History."),
      );
      if (!dialog.open) announce("danger", error.message);
      // After a lost reply the plan must stand, so that a retry asks for the very same change.
      if (isRefused) refresh();
    }
  }

  refresh();
}

/** Say above the page how a change ended, and redraw the page. */
export const announce = (tone, words, ...actions) =>
  changes.dispatchEvent(new CustomEvent("done", { detail: notice(tone, words, ...actions) }));
