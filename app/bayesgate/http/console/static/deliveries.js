// Search the delivery log.

import { get } from "./api.js";
import {
  card,
  chip,
  field,
  fields,
  fractionBox,
  heading,
  hint,
  html,
  link,
  menu,
  paragraph,
  problem,
  sentence,
  strong,
  textBox,
  under,
} from "./dom.js";
import { ZONE, count, counted, labelName, quoted, someOf, subjectOf, time } from "./format.js";
import { pagedTable } from "./paging.js";
import { asSeenBy, otherVerdicts } from "./recipients.js";
import { isStanding } from "./report_columns.js";
import { moreFields, search } from "./search.js";
import { teachingList } from "./teaching.js";
import { rangeEnds, rangeOf } from "./time_range.js";
import { actionChip, reasonName, scoreOf } from "./verdict.js";

// A delivery does not know of the rules made from it, so the newest such rules are looked through.
const NEWEST_RULES = 1000;
const RECIPIENTS_NAMED = 5;
const VERDICTS = [
  ["", "Any"],
  ["flag", "Flagged"],
  ["block", "Blocked"],
  ["accept", "Accepted"],
];

function searchFields() {
  const range = rangeEnds();
  const inputs = {
    recipient: textBox({ placeholder: "Address, login or domain" }),
    sender: textBox({ placeholder: "Name, address or domain" }),
    subject: textBox({ placeholder: "Words in any order" }),
    would_be: menu(VERDICTS),
    from: range.from,
    to: range.to,
    min_score: fractionBox(),
    max_score: fractionBox(),
    user: textBox({ placeholder: "For outgoing mail" }),
    message_id: textBox(),
    queue_id: textBox(),
  };
  const usual = fields(
    field("Recipient", inputs.recipient),
    field("Sender", inputs.sender),
    field("Subject", inputs.subject),
    field("Verdict", inputs.would_be),
  );
  const more = fields(
    range.fields,
    field("Least score", inputs.min_score),
    field("Greatest score", inputs.max_score),
    field("Sent by login", inputs.user),
    field("Message-ID", inputs.message_id),
    field("Queue id", inputs.queue_id),
  );
  return { inputs, fields: [usual, moreFields("Time, score, login or id", more)], check: range.read };
}

function recipientsOf({ recipients, recipient, user }) {
  if (user) return [html("em", {}, "Outgoing"), under(quoted(user))];
  if (!recipients.length) return html("em", {}, "Not told");
  return someOf([...new Set([recipient ?? recipients[0], ...recipients])]);
}

/** What people have done about a delivery since it came. */
function corrections({ id, reports }, rules) {
  const marks = new Set([
    ...reports.filter(isStanding).map((each) => `Reported as ${labelName(each.label)}`),
    ...rules.filter((each) => each.delivery === id).map((each) => `Sender ${each.effect}ed`),
  ]);
  return [...marks].map((mark) => chip("primary", mark));
}

function columnsFor({ recipient }, rules) {
  const message = (each) => [
    link("deliveries", subjectOf(each), { id: each.id, ...(recipient && { recipient }) }),
    under(quoted(each.from || each.sender)),
  ];
  const seen = (cellOf) => (each) => cellOf(asSeenBy(each, recipient));
  const verdict = (each) => [
    html("div", { class: "chips" }, actionChip(each), corrections(each, rules)),
    each.reason && under(reasonName(each)),
    otherVerdicts(each).length > 0 &&
      under(`but not for ${counted(otherVerdicts(each).length, "recipient")}`),
    each.self_learned && under(`self-learned as ${labelName(each.self_learned)}`),
  ];
  return [
    ["Message", message, "lead"],
    ["To", seen(recipientsOf), "name"],
    ["When", (each) => time(each.at)],
    ["Verdict", seen(verdict)],
    ["Score", seen(scoreOf), "number"],
  ];
}

/** How many deliveries the search finds, and whose. Each name narrows it to that recipient. */
function summary({ total, total_is_exact, recipients, recipient_count, notice }, query) {
  const named = recipients
    .slice(0, RECIPIENTS_NAMED)
    .map(({ recipient, deliveries }, place) => [
      place > 0 && ", ",
      link("deliveries", quoted(recipient), { ...query, recipient }),
      ` (${count(deliveries)})`,
    ]);
  const others = recipient_count - named.length;
  return [
    paragraph(
      strong(!total_is_exact && "Over ", counted(total, "delivery", "deliveries")),
      named.length > 0 && [", for ", named, others > 0 && ` and ${count(others)} more`],
      ".",
    ),
    notice && hint(sentence(notice)),
  ];
}

async function listing({ query: typed, isNarrowed }, visit) {
  const { from, to, ...query } = typed;
  const teaching = teachingList(visit);
  const { rules } = await get("admin/rules", { from_deliveries: true, limit: NEWEST_RULES });
  return pagedTable({
    visit,
    path: "admin/deliveries",
    query: { ...query, ...rangeOf(from, to) },
    field: "deliveries",
    columns: [teaching.column, ...columnsFor(query, rules)],
    above: (first) => [summary(first, typed), teaching.bar],
    none: isNarrowed
      ? "No delivery matches. Old records expire."
      : "No delivery is logged yet. A delivery comes through a gateway, or to /score with a recipient.",
    isPinned: true,
  });
}

export async function deliveriesPage(context) {
  const wanted = search("deliveries", context, searchFields);
  return [
    heading("Deliveries"),
    card("Find a message", wanted.entry),
    card(
      "Messages",
      hint(
        `Newest first, up to when you searched. Times are in ${ZONE}. Enter on a tick box leads to the buttons.`,
      ),
      await listing(wanted, context.visit).catch(problem),
    ),
  ];
}
