// The forms of the Rules page: add a rule, and ask which rule wins.

import { answerBox, field, form, hint, html, menu, pair, row, textBox } from "./dom.js";
import { addRule } from "./rule_actions.js";
import { decidingRule } from "./rule_words.js";

export const EFFECTS = [
  ["allow", "Allow"],
  ["block", "Block"],
];

export const recipientBox = () => textBox({ placeholder: "Everyone" });
export const typed = (input) => input.value.trim() || undefined;

export function addForm() {
  const [effect, recipient, note] = [menu(EFFECTS), recipientBox(), textBox()];
  const sender = textBox({ placeholder: "Address or domain", required: true });

  async function add() {
    await addRule({
      effect: effect.value,
      sender: typed(sender),
      recipient: typed(recipient),
      note: typed(note),
    });
    sender.value = note.value = "";
  }

  return form(
    add,
    pair(field("Mail from", sender), field("For", recipient), field("Effect", effect), field("Note", note)),
    hint(
      "A domain covers those under it. Allowed mail is accepted unless From is forged. Blocked mail is flagged, never rejected.",
    ),
    row(html("button", { class: "primary" }, "Add the rule")),
  );
}

export function checkForm() {
  const sender = textBox({ placeholder: "Address", required: true });
  const recipient = textBox({ placeholder: "Address or login" });
  const answer = answerBox();
  const element = form(
    () => void answer.expect(decidingRule(sender.value.trim(), typed(recipient))),
    pair(field("Sender", sender), field("Recipient", recipient)),
    row(html("button", {}, "Check")),
    answer.element,
  );
  return { element, clear: () => answer.expect(null) };
}
