// One delivery: the verdict that it got at the time, why, and who reported it.

import { get } from "./api.js";
import { card, columns, empty, facts, heading, hint, html, link, table } from "./dom.js";
import { labelName, quoted, someOf, subjectOf, time } from "./format.js";
import { nextTimeCard } from "./next_time.js";
import { asSeenBy, otherVerdicts, recipientsCard } from "./recipients.js";
import { revokeOneColumn } from "./report_actions.js";
import { REPORT } from "./report_columns.js";
import { teachButtons } from "./teaching.js";
import { weightTable } from "./tokens.js";
import { verdictSummary } from "./verdict.js";
import { backLink } from "./visits.js";

const AUTHENTICATION = {
  pass: "From is genuine",
  fail: "From is forged",
  disputed: "From is in doubt, so no allow rule on it applies",
};

function evidenceOf({ evidence }) {
  if (!evidence.length)
    return hint(
      "Tokens are logged only if the score flags the mail. Paste the message into Explain to see today’s.",
    );
  return [
    html("h3", {}, "Its strongest tokens at the time"),
    weightTable(evidence, "Weight", (each) => each.weight),
  ];
}

function envelopeOf(delivery) {
  const known = [
    ["Envelope sender", delivery.envelope_sender],
    ["Authentication", AUTHENTICATION[delivery.authentication]],
    ["List-Id", delivery.list_id],
    ["Client", delivery.client],
    ["Message-ID", delivery.message_id],
    ["Queue id", delivery.queue_id],
    ["Came through", delivery.door],
    ["Delivery", `${delivery.id}`],
  ].filter(([, text]) => text);
  return facts(known.map(([name, text]) => [name, quoted(text)]));
}

function reportsOf({ reports, self_learned }) {
  return [
    reports.length
      ? table(reports, [REPORT.reporter, REPORT.label, REPORT.when, REPORT.status, revokeOneColumn])
      : empty("Nobody has reported it."),
    hint(
      self_learned
        ? `The service learned it by itself, as ${labelName(self_learned)}.`
        : "The service did not learn it by itself.",
    ),
  ];
}

function whoAndWhen({ from, user, recipients, recipient, at }) {
  const to = recipient ? [recipient, ...recipients.filter((each) => each !== recipient)] : recipients;
  return facts([
    ["From", quoted(from)],
    user ? ["Sent by", link("deliveries", quoted(user), { user })] : ["To", to.length ? someOf(to) : "–"],
    ["When", time(at)],
  ]);
}

function whoseVerdict(delivery) {
  const { recipient } = delivery;
  if (!otherVerdicts(delivery).length) return null;
  return html("h3", {}, recipient ? ["For ", quoted(recipient)] : "The mildest of its recipients’ verdicts");
}

export async function deliveryPage({ query: { id, recipient } }) {
  const delivery = asSeenBy(await get(`admin/deliveries/${Number(id)}`), recipient);
  const stack = (...cards) => html("div", { class: "stack" }, cards);
  return [
    heading(subjectOf(delivery), backLink("deliveries", "Back to the search"), teachButtons(delivery)),
    columns(
      stack(
        card(
          "Verdict",
          whoAndWhen(delivery),
          whoseVerdict(delivery),
          verdictSummary(delivery),
          evidenceOf(delivery),
        ),
        recipientsCard(delivery),
      ),
      stack(
        await nextTimeCard(delivery, recipient),
        card("Reports", reportsOf(delivery)),
        card("Envelope", envelopeOf(delivery)),
      ),
    ),
  ];
}
