// Rules in words, and which of them decides a sender's mail.

import { get } from "./api.js";
import { link, paragraph, strong } from "./dom.js";
import { quoted } from "./format.js";

export const recipientOf = ({ recipient }) => (recipient ? quoted(recipient) : "everyone");

export const ruleWords = (rule) => [`${rule.effect} `, quoted(rule.sender), " for ", recipientOf(rule)];

export async function decidingRule(sender, recipient) {
  const { rule } = await get("admin/rules/deciding", { sender, recipient });
  const mail = ["mail from ", quoted(sender), recipient && [" to ", quoted(recipient)]];
  if (!rule) return paragraph("No rule covers ", mail, ".");
  return paragraph(strong(rule.effect === "allow" ? "Allowed: " : "Flagged: "), [
    mail,
    ", by ",
    link("rules", `rule ${rule.id}`, { id: rule.id }),
    " (",
    ruleWords(rule),
    ").",
  ]);
}
