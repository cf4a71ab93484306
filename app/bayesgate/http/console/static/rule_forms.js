// The forms of the Rules page: add a rule, import a list, and ask which rule wins.

import { field, form, hint, html, menu, problem, row, show, textBox } from "./dom.js";
import { addRule, proposeImport } from "./rule_actions.js";
import { decidingRule } from "./rule_words.js";

const EFFECTS = [
  ["allow", "Allow"],
  ["block", "Block"],
];

const pair = (...fields) => html("div", { class: "pair" }, fields);
const recipientBox = () => textBox({ placeholder: "Everyone" });
const typed = (input) => input.value.trim() || undefined;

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

/** Windows saves "Unicode text" as UTF-16, with a mark that says so, and a Chinese Excel saves GBK. */
async function textOf(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  const marked = { "255,254": "utf-16le", "254,255": "utf-16be" }[bytes.slice(0, 2).join()];
  // Western text has its high bytes alone, and GBK would swallow the letter after each.
  const hasLoneHighByte = bytes.some((byte, at) => byte > 127 && !(bytes[at - 1] > 127 || bytes[at + 1] > 127));
  for (const encoding of marked ? [marked] : hasLoneHighByte ? [] : ["utf-8", "gb18030"]) {
    try {
      return new TextDecoder(encoding, { fatal: true }).decode(bytes);
    } catch {
      continue;
    }
  }
  throw new Error(`Cannot tell the encoding of ${file.name}. Save it as UTF-8.`);
}

export function importForm() {
  const list = html("textarea", { rows: 5, spellcheck: "false", required: true });
  const [effect, recipient] = [menu([...EFFECTS, ["", "As each line says"]]), recipientBox()];
  const failure = html("div", {});

  function load() {
    if (!file.files.length) return;
    show(failure);
    textOf(file.files[0]).then(
      (text) => (list.value = text),
      (error) => show(failure, problem(error)),
    );
  }

  const file = html("input", { type: "file", onchange: load });
  const wanted = () => ({ text: list.value, effect: typed(effect), recipient: typed(recipient) });
  return form(
    () => proposeImport(wanted(), () => (list.value = file.value = "")),
    field(
      "List",
      list,
      "Addresses and domains, one a line. SpamAssassin’s whitelist_from and Postfix access tables work too.",
    ),
    html(
      "div",
      { class: "fields" },
      field("Or a file", file),
      field("Effect of the list", effect),
      field("List is for", recipient),
    ),
    failure,
    row(html("button", {}, "Import…")),
  );
}

export function checkForm() {
  const sender = textBox({ placeholder: "Address", required: true });
  const recipient = textBox({ placeholder: "Address or login" });
  const answer = html("div", { "aria-live": "polite" });
  const check = async () => show(answer, await decidingRule(sender.value.trim(), typed(recipient)));
  const clear = () => show(answer);
  const element = form(
    () => (clear(), check()),
    pair(field("Sender", sender), field("Recipient", recipient)),
    row(html("button", {}, "Check")),
    answer,
  );
  return { element, clear };
}
