// The forms of the Rules page: add a rule, and ask which rule wins.

import { answerBox, field, form, hint, html, menu, pair, row, show, textBox } from "./dom.js";
import { addRule } from "./rule_actions.js";
import { KINDS, decidingRule } from "./rule_words.js";

export const EFFECTS = [
  ["allow", "Allow"],
  ["block", "Block"],
];

export const recipientBox = () => textBox({ placeholder: "Everyone" });
export const typed = (input) => input.value.trim() || undefined;

/** What to match and its value, which `read` joins as the API takes them. */
function matchFields() {
  const [kind, input] = [menu(KINDS.map(({ prefix, name }) => [prefix, name])), textBox({ required: true })];
  const title = html("span", {});

  function follow() {
    show(title, KINDS[kind.selectedIndex].field);
    input.placeholder = KINDS[kind.selectedIndex].example;
  }

  kind.addEventListener("change", follow);
  follow();
  const read = () => kind.value + input.value.trim().replace(new RegExp(`^${kind.value}`), "");
  return { fields: [field("Match by", kind), field(title, input)], input, read };
}

export function addForm() {
  const [match, effect, recipient, note] = [matchFields(), menu(EFFECTS), recipientBox(), textBox()];
  const add = () =>
    addRule(
      { effect: effect.value, sender: match.read(), recipient: typed(recipient), note: typed(note) },
      () => (match.input.value = note.value = ""),
    );
  return form(
    add,
    pair(match.fields, field("For", recipient), field("Effect", effect)),
    field("Note", note),
    hint(
      "A domain covers those under it. Only From and a client network can allow, and From not if it is forged. ",
      "Blocked mail is flagged, never rejected.",
    ),
    row(html("button", { class: "primary" }, "Add the rule")),
  );
}

export function checkForm() {
  const sender = textBox({ placeholder: "Address, or as list:ID", required: true });
  const recipient = textBox({ placeholder: "Address or login" });
  const answer = answerBox();
  const element = form(
    () => void answer.expect(decidingRule(sender.value.trim(), typed(recipient)).then(({ words }) => words)),
    pair(field("Sender", sender), field("Recipient", recipient)),
    row(html("button", {}, "Check")),
    answer.element,
  );
  return { element, clear: () => answer.expect(null) };
}
