// The recipients of a delivery, each with a verdict of their own.

import { abridged, card, table, under } from "./dom.js";
import { quoted, signed } from "./format.js";
import { actionChip, reasonName, scoreOf } from "./verdict.js";

const RECIPIENTS_SHOWN = 5;

/** The one recipient whom a search names by address, by login or in part. A domain names none. */
export function searchedRecipient({ recipients }, searched) {
  const wanted = searched?.toLowerCase();
  const local = (address) => address.split(/[@+]/)[0];
  const tests = [
    (each) => each === wanted,
    (each) => local(each) === local(wanted),
    (each) => local(each).includes(wanted),
  ];
  return wanted && tests.map((test) => recipients.find(test)).find(Boolean);
}

const withOwn = (delivery, own) => ({
  ...delivery,
  ...own,
  history_log_odds: Number((own.log_odds - delivery.log_odds + delivery.history_log_odds).toFixed(2)),
});

/** The delivery as the one who was searched for got it. For nobody, it has the mildest verdict. */
export function asSeenBy(delivery, searched) {
  const recipient = searchedRecipient(delivery, searched);
  const own = delivery.verdicts.find((each) => each.recipient === recipient);
  return own ? withOwn(delivery, own) : delivery;
}

/** The verdicts of those who did not get what `delivery` says. */
export const otherVerdicts = ({ verdicts, would_be }) => verdicts.filter((own) => own.would_be !== would_be);

const COLUMNS = [
  ["Recipient", (each) => quoted(each.recipient), "lead"],
  ["Verdict", (each) => [actionChip(each), each.reason && under(reasonName(each))]],
  ["History", (each) => (each.history_log_odds ? signed(each.history_log_odds) : "–"), "number"],
  ["Score", scoreOf, "number"],
];

/** The one who was searched for comes first, and then those whom the score alone did not decide. */
export function recipientsCard(delivery) {
  if (delivery.verdicts.length < 2) return null;
  const rank = ({ recipient, reason }) => (recipient === delivery.recipient ? 0 : reason ? 1 : 2);
  const verdicts = delivery.verdicts.map((own) => withOwn(delivery, own)).sort((a, b) => rank(a) - rank(b));
  return card(
    "Each recipient",
    abridged(verdicts, RECIPIENTS_SHOWN, (some) => table(some, COLUMNS)),
  );
}
