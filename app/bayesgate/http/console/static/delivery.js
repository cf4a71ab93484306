// One delivery: the verdict that it got at the time, why, and who reported it.

import { get } from "./api.js";
import { abridged, card, columns, empty, facts, heading, hint, html, table } from "./dom.js";
import { quoted, subjectOf, time } from "./format.js";
import { REPORT_COLUMNS, reporterLink } from "./reports.js";
import { nextTimeCard } from "./next_time.js";
import { weightTable } from "./tokens.js";
import { verdictSummary } from "./verdict.js";
import { backLink } from "./visits.js";

const RECIPIENTS_SHOWN = 5;
const AUTHENTICATION = { pass: "From is genuine", fail: "From is forged" };

function evidenceOf({ evidence }) {
  if (!evidence.length)
    return hint("Tokens are logged only for flagged mail. Paste the message into Explain to see today’s.");
  return [
    html("h3", {}, "Its strongest tokens at the time"),
    weightTable(evidence, "Weight", (each) => each.weight),
  ];
}

function envelopeOf(delivery) {
  const known = [
    ["Envelope sender", delivery.envelope_sender],
    ["Authentication", AUTHENTICATION[delivery.authentication]],
    ["Sent by user", delivery.user],
    ["Client", delivery.client],
    ["Message-ID", delivery.message_id],
    ["Queue id", delivery.queue_id],
    ["Came through", delivery.door],
    ["Delivery", `${delivery.id}`],
  ].filter(([, text]) => text);
  return facts(known.map(([name, text]) => [name, quoted(text)]));
}

function reportsOf({ reports }) {
  if (!reports.length) return empty("Nobody has reported it.");
  return table(reports, [["Reporter", (each) => reporterLink(each.reporter), "lead"], ...REPORT_COLUMNS]);
}

export async function deliveryPage({ query: { id, recipient } }) {
  const delivery = await get(`admin/deliveries/${Number(id)}`);
  const about = facts([
    ["From", quoted(delivery.from)],
    ["To", abridged(delivery.recipients, RECIPIENTS_SHOWN, (some) => quoted(some.join(", ") || "–"))],
    ["When", time(delivery.at)],
  ]);
  return [
    heading(subjectOf(delivery), backLink("deliveries", "Back to the search")),
    columns(
      card("Verdict", about, verdictSummary(delivery), evidenceOf(delivery)),
      html(
        "div",
        { class: "stack" },
        await nextTimeCard(delivery, recipient),
        card("Reports", reportsOf(delivery)),
        card("Envelope", envelopeOf(delivery)),
      ),
    ),
  ];
}
