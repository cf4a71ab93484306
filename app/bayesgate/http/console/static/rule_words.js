// Rules in words, and which of them decides a sender's mail.

import { get } from "./api.js";
import { chip, link, paragraph, strong, under } from "./dom.js";
import { quoted } from "./format.js";

// What a rule matches, by the prefix of its sender.
export const KINDS = [
  { prefix: "", name: "From", field: "Mail from", example: "Address or domain" },
  { prefix: "list:", name: "List-Id", field: "List", example: "news.shop.example" },
  { prefix: "link:", name: "A link’s domain", field: "Links to", example: "Domain" },
  { prefix: "envelope:", name: "Envelope sender", field: "Sent as", example: "Address or domain" },
  { prefix: "client:", name: "Client network", field: "Sent by", example: "192.0.2.0/24" },
];

const kindOf = (sender) => KINDS.findLast(({ prefix }) => sender.startsWith(prefix));

const recipientOf = ({ recipient }) => (recipient ? quoted(recipient) : "everyone");

function matchOf({ sender, note }) {
  const { prefix, name } = kindOf(sender);
  return [quoted(sender.slice(prefix.length)), prefix && under(name), note && under(quoted(note))];
}

export const RULE_COLUMNS = [
  ["Mail from", matchOf, "lead"],
  ["Effect", ({ effect }) => (effect === "allow" ? chip("good", "Allow") : chip("danger", "Block"))],
  ["For", recipientOf, "name"],
];

export const ruleWords = (rule) => [`${rule.effect} `, quoted(rule.sender), " for ", recipientOf(rule)];

/** Gives the `rule`, if there is one, and the `words` that say so. */
export async function decidingRule(sender, recipient) {
  const { rule } = await get("admin/rules/deciding", { sender, recipient });
  const mail = [
    kindOf(sender).prefix ? "mail with " : "mail from ",
    quoted(sender),
    recipient && [" to ", quoted(recipient)],
  ];
  if (!rule) return { words: paragraph("No rule covers ", mail, ".") };
  const by = [", by ", link("rules", `rule ${rule.id}`, { id: rule.id }), " (", ruleWords(rule), ")."];
  return { rule, words: paragraph(strong(rule.effect === "allow" ? "Allowed: " : "Flagged: "), mail, by) };
}
