// Add and delete rules. A change is made at once and can be undone, but a wide rule is shown first.

import { send } from "./api.js";
import { propose } from "./dialog.js";
import { paragraph, strong } from "./dom.js";
import { effectOfRules, isDangerous, warningNotices } from "./effects.js";
import { counted } from "./format.js";
import { actButton, announce } from "./outcome.js";
import { ruleWords } from "./rule_words.js";

const named = (rule) => [`rule ${rule.id}: `, ruleWords(rule), "."];

export async function undoRules(revision) {
  const { deleted, restored } = await send("POST", "admin/rules/undo", { revision });
  const done = [
    deleted && `deleted ${counted(deleted, "rule")}`,
    restored && `put back ${counted(restored, "rule")}`,
  ];
  return `Undone: ${done.filter(Boolean).join(", and ")}.`;
}

export async function addRule(wanted, whenAdded) {
  const post = (how) => send("POST", "admin/rules", { ...wanted, ...how });

  async function run() {
    const rule = await post();
    whenAdded?.();
    if (rule.status === "unchanged")
      return { tone: "warning", words: ["Nothing was added. There already is ", named(rule)] };
    return {
      words: ["Added ", named(rule), rule.status === "replaced" && " It replaces its opposite."],
      undo: () => undoRules(rule.revision),
    };
  }

  const trial = await post({ dry_run: true });
  const isWide = isDangerous(trial) || trial.recent?.senders > 1;
  if (!isWide || trial.status === "unchanged") return announce(await run());
  propose("Add this rule?", [], async () => ({
    body: [
      paragraph("The rule would ", strong(ruleWords(trial)), "."),
      warningNotices(trial),
      effectOfRules(trial),
    ],
    label: isDangerous(trial) ? "Add it anyway" : "Add it",
    danger: isDangerous(trial),
    run,
  }));
}

export function deleteButton(rule) {
  async function remove() {
    const { revision } = await send("DELETE", `admin/rules/${rule.id}`);
    announce({ words: ["Deleted ", named(rule)], undo: () => undoRules(revision) });
  }

  return actButton("Delete", remove, { "aria-label": `Delete rule ${rule.id}` });
}

export function proposeUndoOfRules(revision, change) {
  propose("Undo a change of the rules", [], async () => ({
    body: [
      paragraph(change),
      paragraph("What it added is deleted, and what it deleted is put back. Later rules stay."),
    ],
    label: "Undo it",
    run: async () => ({ words: await undoRules(revision) }),
  }));
}
