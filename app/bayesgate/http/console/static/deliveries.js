// Search the delivery log.

import { get } from "./api.js";
import { card, chip, field, fields, heading, hint, html, link, menu, problem, textBox, under } from "./dom.js";
import { ZONE, count, labelName, quoted, subjectOf, time } from "./format.js";
import { pagedTable } from "./paging.js";
import { moreFields, search } from "./search.js";
import { rangeEnds, rangeOf } from "./time_range.js";
import { actionChip, reasonName, scoreOf } from "./verdict.js";

// A delivery does not know of the rules made from it, so the newest rules are looked through.
const NEWEST_RULES = 200;
const STANDING = ["learned", "relabelled", "duplicate", "accepted", "held"];
const RECIPIENTS_SHOWN = 2;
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
    message_id: textBox(),
    queue_id: textBox(),
  };
  const usual = fields(
    field("Recipient", inputs.recipient),
    field("Sender", inputs.sender),
    field("Subject", inputs.subject),
    field("Verdict", inputs.would_be),
  );
  const more = fields(range.fields, field("Message-ID", inputs.message_id), field("Queue id", inputs.queue_id));
  return { inputs, fields: [usual, moreFields("Time, Message-ID or queue id", more)], check: range.read };
}

function recipientsOf({ recipients, user }) {
  if (!recipients.length) return html("em", {}, user ? "Outgoing" : "Not told");
  const more = recipients.length - RECIPIENTS_SHOWN;
  return [quoted(recipients.slice(0, RECIPIENTS_SHOWN).join(", ")), more > 0 && ` and ${count(more)} more`];
}

/** What people have done about a delivery since it came. */
function corrections({ id, reports }, rules) {
  const standing = reports.filter((each) => STANDING.includes(each.status));
  const marks = new Set([
    ...standing.map((each) => `Reported as ${labelName(each.label)}`),
    ...rules.filter((each) => each.delivery === id).map((each) => `Sender ${each.effect}ed`),
  ]);
  return [...marks].map((mark) => chip("primary", mark));
}

function columnsFor({ recipient }, rules) {
  const message = (each) => [
    link("deliveries", subjectOf(each), { id: each.id, ...(recipient && { recipient }) }),
    under(quoted(each.from || each.sender)),
  ];
  const verdict = (each) => [
    html("div", { class: "chips" }, actionChip(each), corrections(each, rules)),
    each.reason && under(reasonName(each)),
  ];
  return [
    ["Message", message, "lead"],
    ["To", recipientsOf, "name"],
    ["When", (each) => time(each.at)],
    ["Verdict", verdict],
    ["Score", scoreOf, "number"],
  ];
}

async function listing({ query: { from, to, ...query }, isNarrowed }, visit) {
  const { rules } = await get("admin/rules", { limit: NEWEST_RULES });
  return pagedTable({
    visit,
    path: "admin/deliveries",
    query: { ...query, ...rangeOf(from, to) },
    field: "deliveries",
    columns: columnsFor(query, rules),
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
      hint(`Newest first, up to when you searched. Times are in ${ZONE}.`),
      await listing(wanted, context.visit).catch(problem),
    ),
  ];
}
