// Import a list of rules, pasted or from a file, after a look at the rules that it makes.

import { send } from "./api.js";
import { propose } from "./dialog.js";
import { abridged, empty, field, hint, html, menu, notice, pair, paragraph, strong, table } from "./dom.js";
import { effectOfRules, isDangerous, warningNotices } from "./effects.js";
import { count, counted } from "./format.js";
import { kept } from "./kept.js";
import { undoRules } from "./rule_actions.js";
import { EFFECTS, recipientBox, typed } from "./rule_forms.js";
import { RULE_COLUMNS } from "./rule_words.js";
import { textOf } from "./text_files.js";

const RULES_SHOWN = 10;
const STATUS = { added: "New", replaced: "Replaces its opposite", unchanged: "Already there" };
const COLUMNS = [...RULE_COLUMNS, ["Status", ({ status }) => STATUS[status]]];

function importFields() {
  const list = html("textarea", { rows: 5, spellcheck: "false" });
  const [effect, recipient] = [menu([["", "As each line says"], ...EFFECTS]), recipientBox()];
  const file = html("input", { type: "file", oninput: () => (unread = file.files[0]) });
  let unread = null;

  /** A chosen file takes the place of the list, where it can then be edited. */
  async function read() {
    const chosen = unread;
    unread = null;
    if (chosen) list.value = await textOf(chosen);
    return { text: list.value, effect: typed(effect), recipient: typed(recipient) };
  }

  const help =
    "Addresses and domains, one a line. A CSV, whitelist_from or a Postfix access table works too.";
  const fields = [
    field("List", list, help),
    field("Or a file", file),
    pair(field("Effect of the list", effect), field("List is for", recipient)),
  ];
  return { fields, read, clear: () => (list.value = file.value = "") };
}

function outlookOf(trial) {
  const { rules, added, replaced, unchanged, skipped } = trial;
  return [
    paragraph(strong(added ? `${counted(added, "rule")} would be added.` : "The list holds no new rule.")),
    warningNotices(trial),
    replaced > 0 &&
      notice("warning", `${count(replaced)} of them would replace a rule that says the opposite.`),
    unchanged > 0 && hint(`Left as they are: ${counted(unchanged, "rule")} that the site already has.`),
    skipped > 0 && hint(`Left out: ${counted(skipped, "row")} that the list marks as disabled.`),
    rules.length > 0 && abridged(rules, RULES_SHOWN, (some) => table(some, COLUMNS)),
    added + unchanged > rules.length && hint(`Only the first ${rules.length} can be shown.`),
    added > 0 && effectOfRules(trial),
  ];
}

export function proposeImport() {
  const { fields, read, clear } = kept("rule import", importFields);
  propose("Import rules", fields, async () => {
    const list = await read();
    if (!list.text.trim()) return { body: empty("Paste a list, or choose a file.") };
    const run = (dry_run) => send("POST", "admin/rules/import", { ...list, dry_run });

    async function importAll() {
      const { added, undo } = await run(false);
      clear();
      return { words: `Imported ${counted(added, "rule")}.`, undo: undo && (() => undoRules(undo)) };
    }

    const trial = await run(true);
    return {
      body: outlookOf(trial),
      label: `Import ${counted(trial.added, "rule")}`,
      danger: isDangerous(trial),
      run: trial.added > 0 && importAll,
    };
  });
}
