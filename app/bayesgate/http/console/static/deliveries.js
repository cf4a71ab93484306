// Search the delivery log.

import { button, card, field, form, heading, hint, html, link, menu, problem, row, textBox } from "./dom.js";
import { ZONE, count, quoted, time } from "./format.js";
import { kept, slot } from "./kept.js";
import { pagedTable } from "./paging.js";
import { rangeEnds } from "./time_range.js";
import { actionChip, reasonName, scoreOf } from "./verdict.js";

const RECIPIENTS_SHOWN = 2;
const VERDICTS = [
  ["", "Any"],
  ["flag", "Flagged"],
  ["block", "Blocked"],
  ["accept", "Accepted"],
];

export const subjectOf = ({ subject }) => (subject.trim() ? quoted(subject) : html("em", {}, "No subject"));

/** The query is that of the last search, whatever has been typed since. */
function searchForm(redraw) {
  const inputs = {
    recipient: textBox({ placeholder: "Address, login or domain" }),
    sender: textBox({ placeholder: "Address or domain" }),
    subject: textBox({ placeholder: "Words in any order" }),
    would_be: menu(VERDICTS),
    message_id: textBox(),
    queue_id: textBox(),
  };
  const range = rangeEnds();
  const search = { query: {} };

  function submit() {
    const typed = Object.entries(inputs).map(([name, input]) => [name, input.value.trim() || undefined]);
    search.query = { ...Object.fromEntries(typed), ...range.read() };
    return redraw();
  }

  const more = html(
    "details",
    {},
    html("summary", {}, "Time, Message-ID or queue id"),
    html(
      "div",
      { class: "fields" },
      range.fields,
      field("Message-ID", inputs.message_id),
      field("Queue id", inputs.queue_id),
    ),
  );
  search.form = form(
    submit,
    html(
      "div",
      { class: "fields" },
      field("Recipient", inputs.recipient),
      field("Sender", inputs.sender),
      field("Subject", inputs.subject),
      field("Verdict", inputs.would_be),
    ),
    more,
    row(
      html("button", { class: "primary" }, "Search"),
      button("Clear", () => (search.form.reset(), search.form.requestSubmit())),
    ),
  );
  return search;
}

function recipientsOf({ recipients, user }) {
  if (!recipients.length) return html("em", {}, user ? "Outgoing" : "Not told");
  const more = recipients.length - RECIPIENTS_SHOWN;
  return [quoted(recipients.slice(0, RECIPIENTS_SHOWN).join(", ")), more > 0 && ` and ${count(more)} more`];
}

const under = (text) => text && html("small", { class: "under" }, text);

function columnsFor({ recipient }) {
  const message = (each) => [
    link("deliveries", subjectOf(each), { id: each.id, ...(recipient && { recipient }) }),
    under(quoted(each.sender || each.from)),
  ];
  const remark = (each) =>
    [reasonName(each), each.reports.length > 0 && "reported"].filter(Boolean).join(", ");
  return [
    ["Message", message, "lead"],
    ["To", recipientsOf, "name"],
    ["When", (each) => time(each.at)],
    ["Verdict", (each) => [actionChip(each), under(remark(each))]],
    ["Score", scoreOf, "number"],
  ];
}

export async function deliveriesPage({ redraw }) {
  const { form: entry, query } = kept("delivery search", () => searchForm(redraw));
  const listed = await pagedTable({
    path: "admin/deliveries",
    query,
    field: "deliveries",
    columns: columnsFor(query),
    none: Object.values(query).some(Boolean)
      ? "No delivery matches. Give a whole address, login or domain. Old records expire."
      : "No delivery is logged yet. A delivery comes through a gateway, or to /score with a recipient.",
  }).catch(problem);
  return [
    heading("Deliveries"),
    card("Find a message", slot(entry)),
    card("Messages", hint(`Newest first. Times are in ${ZONE}.`), listed),
  ];
}
