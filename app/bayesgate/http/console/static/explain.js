// Score a pasted message, show the words behind its score, and report it.

import { send } from "./api.js";
import {
  answerBox,
  card,
  columns,
  empty,
  field,
  form,
  heading,
  hint,
  html,
  row,
  textBox,
  tick,
} from "./dom.js";
import { CONSOLE, signed } from "./format.js";
import { kept } from "./kept.js";
import { LABELS, announceReports } from "./teaching.js";
import { weightTable } from "./tokens.js";
import { verdictSummary } from "./verdict.js";

const TOKENS_SHOWN = 25;

function explanation(verdict) {
  const parts = [
    ...verdict.evidence,
    { name: "the rest", weight: verdict.other_log_odds },
    { name: "the prior", weight: verdict.prior_log_odds },
  ];
  return [
    verdictSummary(verdict),
    !verdict.evidence.length && empty("The model knows none of its words."),
    weightTable(parts, "Weight", (part) => part.weight),
    hint(`The weights add up to the log odds, ${signed(verdict.log_odds)}.`),
  ];
}

function build() {
  const result = answerBox(empty("Paste a message to see its score."));
  const [subject, sender] = [textBox(), textBox()];
  const message = html("textarea", { rows: 14, spellcheck: "false", required: true });
  const headers = html(
    "div",
    { class: "pair", hidden: true },
    field("Subject", subject),
    field("From", sender),
  );
  const onchange = () => (headers.hidden = raw.checked);
  const [raw, plain] = [true, false].map((checked) =>
    html("input", { type: "radio", name: "form", checked, onchange }),
  );

  const pasted = () =>
    raw.checked
      ? { raw: message.value.trimStart() }
      : { text: message.value, subject: subject.value, from: sender.value };

  function score() {
    const scored = send("POST", "score", { ...pasted(), explain: TOKENS_SHOWN }).then(explanation);
    result.expect(scored, "Scoring…").then(() => result.element.scrollIntoView({ block: "nearest" }));
  }

  async function report(label) {
    announceReports(
      label,
      [await send("POST", "feedback", { ...pasted(), label, reporter: CONSOLE })],
      score,
    );
    score();
  }

  const entry = form(
    ({ submitter }) => (submitter.value ? report(submitter.value) : score()),
    row(tick("Raw, with headers", raw), tick("Plain text", plain)),
    headers,
    field(
      "Message",
      message,
      "Today’s model scores it, with no rule or recipient. It is stored and learned only if you report it. For the verdict that a message really got, see Deliveries.",
    ),
    row(
      html("button", { class: "primary" }, "Score"),
      LABELS.map(([value, text]) => html("button", { value }, text)),
    ),
  );
  return [heading("Explain a score"), columns(card("Mail", entry), card("Verdict", result.element))];
}

export const explainPage = async () => kept("explain", build);
