// Say how a change ended, and offer to undo it.

import { button, notice, sentence } from "./dom.js";

export const changes = new EventTarget();

/** The notice stays in view while the page is redrawn. `undo` gives the words that announce its result. */
export function announce({ words, tone = "good", undo }) {
  // An undo offers none of its own, or a second click would take the first back.
  const undoButton = undo && actButton("Undo", async () => announce({ words: await undo() }));
  changes.dispatchEvent(new CustomEvent("done", { detail: notice(tone, words, undoButton) }));
}

export const announceFailure = (error) => announce({ tone: "danger", words: sentence(error.message) });

/** Makes a change at once. It ignores clicks while `act` runs, and announces what `act` throws. */
export function actButton(text, act, attributes) {
  async function onclick({ currentTarget: pressed }) {
    if (pressed.ariaDisabled) return;
    pressed.ariaDisabled = true; // `disabled` would drop the focus
    await act().catch(announceFailure);
    pressed.ariaDisabled = null;
  }

  return button(text, onclick, attributes);
}
