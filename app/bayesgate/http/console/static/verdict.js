// A verdict in words: a logged delivery's, or a pasted message's.

import { chip, hint, html, link, paragraph, prose, row } from "./dom.js";
import { probability, signed } from "./format.js";

const ACTIONS = {
  accept: ["good", "Accepted"],
  flag: ["warning", "Flagged"],
  block: ["danger", "Blocked"],
};

const ruleLink = (id) => link("rules", `Rule ${id}`, { id });

// Each has a name for lists, and a sentence.
const REASONS = {
  allow_rule: ["allow rule", ({ rule }) => [ruleLink(rule), " allowed this sender, whatever the score."]],
  block_rule: ["block rule", ({ rule }) => [ruleLink(rule), " blocked this sender, whatever the score."]],
  correspondent: [
    "correspondent",
    () => "The recipient has written to this sender, which changed the verdict.",
  ],
  reply: ["reply", () => "It answers a message that the recipient sent, which changed the verdict."],
  own_report: ["own report", () => "The recipient’s own report of such mail changed the verdict."],
  outgoing: ["outgoing", () => "One of the site’s users sent it, and outgoing mail is always accepted."],
  gtube: ["test message", () => "It holds GTUBE, the test string that every spam filter flags."],
};

const meantAction = ({ action, would_be }) => would_be ?? action;

export const scoreOf = ({ spam_probability, threshold }) => probability(spam_probability, threshold);

export const reasonName = ({ reason }) => REASONS[reason]?.[0] ?? reason;

export function actionChip(verdict) {
  const [tone, name] = ACTIONS[meantAction(verdict)];
  return meantAction(verdict) === verdict.action
    ? chip(tone, name)
    : chip("plain", `Would be ${name.toLowerCase()}`);
}

function cause(verdict) {
  if (verdict.reason) return REASONS[verdict.reason]?.[1](verdict) ?? verdict.reason;
  return {
    accept: "Its score is below the threshold.",
    flag: "Its score reached the threshold.",
    block: "Its score reached the block threshold.",
  }[meantAction(verdict)];
}

function historyAdded({ log_odds, history_log_odds: added }) {
  if (!added) return null;
  const alone = probability(1 / (1 + Math.exp(added - log_odds)));
  return hint(`The recipient’s history added ${signed(added)} log odds. Without it, the score is ${alone}.`);
}

export function verdictSummary(verdict) {
  const why = verdict.notice ?? "the service was in shadow mode, or not yet enforcing";
  return [
    row(html("span", { class: "score" }, scoreOf(verdict)), actionChip(verdict)),
    hint(`Spam probability by ${verdict.model_version}, against a threshold of ${verdict.threshold}.`),
    historyAdded(verdict),
    paragraph(
      cause(verdict),
      meantAction(verdict) !== verdict.action && prose(` It is let through all the same: ${why}.`),
    ),
  ];
}
