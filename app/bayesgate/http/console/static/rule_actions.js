// Add, delete and import rules. One rule is made at once, and can be undone; a list is tried first.

import { send } from "./api.js";
import { announce, propose } from "./dialog.js";
import { button, empty, hint, notice, paragraph, strong } from "./dom.js";
import { count, counted } from "./format.js";
import { ruleWords } from "./rule_words.js";

const OPPOSITE = { allow: "block", block: "allow" };

function undoButton(undo) {
  const run = ({ currentTarget }) => {
    currentTarget.disabled = true;
    undo().catch((error) => announce("danger", error.message));
  };
  return button("Undo", run);
}

const putBack = ({ effect, sender, recipient, note }) => addRule({ effect, sender, recipient, note });

export async function addRule(wanted) {
  const rule = await send("POST", "admin/rules", wanted);
  const named = [`rule ${rule.id}: `, ruleWords(rule), "."];
  if (rule.status === "unchanged")
    return announce("warning", ["Nothing was added. There already is ", named]);
  const isReplacement = rule.status === "replaced";
  const undo = () =>
    isReplacement ? putBack({ ...rule, effect: OPPOSITE[rule.effect], note: null }) : deleteRule(rule);
  announce("good", ["Added ", named, isReplacement && " It replaces its opposite."], undoButton(undo));
}

async function deleteRule(rule) {
  await send("DELETE", `admin/rules/${rule.id}`);
  announce(
    "good",
    [`Deleted rule ${rule.id}: `, ruleWords(rule), "."],
    undoButton(() => putBack(rule)),
  );
}

export function deleteButton(rule) {
  const run = ({ currentTarget, detail: clicks }) => {
    if (clicks > 1) return; // the next row's button may be under the pointer by now
    currentTarget.disabled = true;
    deleteRule(rule).catch((error) => announce("danger", error.message));
  };
  return button("Delete", run, { "aria-label": `Delete rule ${rule.id}` });
}

export function proposeImport(list, whenDone) {
  propose("Import rules", [], async () => {
    const run = (dry_run) => send("POST", "admin/rules/import", { ...list, dry_run });
    const { added, replaced, unchanged } = await run(true);
    if (!added) return { body: empty("The list holds no new rule.") };
    return {
      body: [
        paragraph(strong(`${counted(added, "rule")} would be added.`)),
        replaced > 0 &&
          notice("warning", `${count(replaced)} of them would replace a rule that says the opposite.`),
        unchanged > 0 && hint(`Left as they are: ${counted(unchanged, "rule")} that the site already has.`),
      ],
      label: `Import ${counted(added, "rule")}`,
      run: async () => {
        const done = await run(false);
        whenDone();
        return `Imported ${counted(done.added, "rule")}.`;
      },
    };
  });
}
