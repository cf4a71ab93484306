// Add and delete rules. Each change is made at once, and can be undone.

import { send } from "./api.js";
import { actButton, announce } from "./outcome.js";
import { ruleWords } from "./rule_words.js";

const OPPOSITE = { allow: "block", block: "allow" };

const named = (rule) => [`rule ${rule.id}: `, ruleWords(rule), "."];

const putBack = async ({ effect, sender, recipient, note }) => [
  "Added ",
  named(await send("POST", "admin/rules", { effect, sender, recipient, note })),
];

const remove = (rule) => send("DELETE", `admin/rules/${rule.id}`).then(() => ["Deleted ", named(rule)]);

export async function addRule(wanted) {
  const rule = await send("POST", "admin/rules", wanted);
  if (rule.status === "unchanged")
    return announce("warning", ["Nothing was added. There already is ", named(rule)]);
  const isReplacement = rule.status === "replaced";
  const undo = () =>
    isReplacement ? putBack({ ...rule, effect: OPPOSITE[rule.effect], note: null }) : remove(rule);
  announce("good", ["Added ", named(rule), isReplacement && " It replaces its opposite."], undo);
}

export const deleteButton = (rule) =>
  actButton("Delete", async () => announce("good", await remove(rule), () => putBack(rule)), {
    "aria-label": `Delete rule ${rule.id}`,
  });
