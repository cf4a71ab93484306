// What a change would do to the site's mail. Every preview shows it in this one way.

import { abridged, hint, html, link, notice, paragraph, sentence, strong, table, under } from "./dom.js";
import { count, counted, quoted, someOf, subjectOf, time } from "./format.js";
import { actionChip } from "./verdict.js";

const CHANGED_SHOWN = 3;

export const warningNotices = ({ warnings = [] }) =>
  warnings.map((words) => notice("danger", sentence(words)));

/** A dry run has no warnings if the live table is damaged. */
export const isDangerous = ({ warnings = [] }) => warnings.length > 0;

function totals({ flagged_before, flagged_after, blocked_before, blocked_after }) {
  const move = (before, after) => `${count(before)} now, ${count(after)} after.`;
  return [
    `Flagged or blocked: ${move(flagged_before, flagged_after)}`,
    blocked_before + blocked_after > 0 && ` Blocked: ${move(blocked_before, blocked_after)}`,
  ];
}

function changedMessage(each) {
  if (each.subject === null) return html("em", {}, "No longer in the log");
  const to = each.recipients.length > 0 && [" to ", someOf(each.recipients)];
  return [link("deliveries", subjectOf(each), { id: each.delivery }), under(quoted(each.sender), to)];
}

const CHANGED_COLUMNS = [
  ["Message", changedMessage, "lead"],
  ["Now", (each) => actionChip({ action: each.before })],
  ["After", (each) => actionChip({ action: each.after })],
];

const recentMail = (...parts) =>
  html("section", { class: "stack", "aria-label": "Recent mail" }, html("h3", {}, "Recent mail"), parts);

const unknown = (why) => hint(`Too little is known: ${why}.`);

function changedTable(listed, total) {
  const isCut = (some) => some.length === listed.length && listed.length < total;
  const draw = (some) => [
    table(some, CHANGED_COLUMNS),
    isCut(some) && hint(`These are the newest ${some.length}.`),
  ];
  return listed.length > 0 && abridged(listed, CHANGED_SHOWN, draw);
}

/** Each of `moves` is a number of messages, and what would happen to them. */
const movesIn = (...moves) =>
  strong(
    moves
      .filter(([messages]) => messages > 0)
      .map(([messages, how]) => `${count(messages)} would be ${how}`)
      .join(", ") || "none would change",
  );

function sampledMail(recent) {
  if (!recent) return unknown("the live model’s table is damaged");
  if (!recent.messages) return unknown("no delivery has been sampled yet");
  const moves = movesIn(
    [recent.newly_flagged, "newly flagged"],
    [recent.newly_blocked, "newly blocked"],
    [recent.newly_let_through, "newly let through"],
  );
  const words = paragraph(
    [`Of a sample of ${counted(recent.messages, "delivery", "deliveries")} since `, time(recent.since), ", "],
    moves,
    recent.as_if_acted_on ? ", if mail were acted on. " : ". ",
    totals(recent),
  );
  return [
    words,
    changedTable(
      recent.changed,
      Math.max(recent.newly_flagged, recent.newly_blocked) + recent.newly_let_through,
    ),
  ];
}

/** For the dry run of a change to the model, the policy or the prior. */
export const effectOnMail = ({ recent_mail, known_good }) =>
  recentMail(
    known_good &&
      paragraph(
        `The model knows ${counted(known_good.messages, "message")} to be good. `,
        totals(known_good),
      ),
    sampledMail(recent_mail),
  );

/** For the dry run of a rule or an import, which is tried on the log itself. */
export function effectOfRules({ recent }) {
  if (!recent) return recentMail(unknown("the log holds no mail to try this on"));
  const { examined, since, changed, newly_flagged, senders, recipients, deliveries } = recent;
  const words = paragraph(
    [`Of ${counted(examined, "delivery", "deliveries")} since `, time(since), ", "],
    movesIn([newly_flagged, "newly flagged"], [changed - newly_flagged, "newly let through"]),
    changed > 0 ? `, from ${counted(senders, "sender")} to ${counted(recipients, "recipient")}.` : ".",
  );
  return recentMail(words, changedTable(deliveries, changed));
}
