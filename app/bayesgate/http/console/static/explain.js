// Score a pasted message and show the words behind its score.

import { send } from "./api.js";
import {
  card,
  chip,
  columns,
  empty,
  field,
  form,
  heading,
  hint,
  html,
  problem,
  row,
  show,
  tick,
  turns,
} from "./dom.js";
import { signed } from "./format.js";
import { weightTable } from "./tokens.js";

const TOKENS_SHOWN = 25;
const ACTIONS = { accept: "accepted", flag: "flagged", block: "blocked" };

function explanation(verdict) {
  const isSpam = verdict.label === "spam";
  const parts = [
    ...verdict.evidence,
    { name: "the rest", weight: verdict.other_log_odds },
    { name: "the prior", weight: verdict.prior_log_odds },
  ];
  return [
    row(
      html("span", { class: "score" }, verdict.spam_probability.toFixed(3)),
      chip(isSpam ? "danger" : "good", isSpam ? "Spam" : "Good mail"),
    ),
    hint(
      `Spam probability by ${verdict.model_version}, against a threshold of ${verdict.threshold}. `,
      `It would be ${ACTIONS[verdict.action]}${verdict.notice ? ` (${verdict.notice})` : ""}.`,
    ),
    !verdict.evidence.length && empty("The model knows none of its words."),
    weightTable(parts, "Weight", (part) => part.weight),
    hint(`The weights add up to the log odds, ${signed(verdict.log_odds)}.`),
  ];
}

export async function explainPage() {
  const nextTurn = turns();
  const result = html(
    "div",
    { class: "stack", "aria-live": "polite" },
    empty("Paste a message to see its score."),
  );
  // A spelling checker may send what it checks to its maker.
  const [subject, sender] = [html("input", { spellcheck: "false" }), html("input", { spellcheck: "false" })];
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

  async function score() {
    const isNewest = nextTurn();
    const sent = raw.checked
      ? { raw: message.value.trimStart() }
      : { text: message.value, subject: subject.value, from: sender.value };
    show(result, hint("Scoring…"));
    const content = await send("POST", "score", { ...sent, explain: TOKENS_SHOWN }).then(
      explanation,
      problem,
    );
    if (isNewest()) show(result, content).parentElement.scrollIntoView({ block: "nearest" });
  }

  const entry = form(
    score,
    row(tick("Raw, with headers", raw), tick("Plain text", plain)),
    headers,
    field("Message", message, "It is scored, and neither stored nor learned."),
    row(html("button", { class: "primary" }, "Score")),
  );
  return [heading("Explain a score"), columns(card("Mail", entry), card("Verdict", result))];
}
