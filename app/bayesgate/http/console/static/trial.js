// How a candidate did beside the live model, on people's reports and recent deliveries.

import { hint, notice, strong, table } from "./dom.js";
import { count, counted } from "./format.js";

function judgement({ result, knows_too_little }) {
  if (result === "failed") return ["danger", "It fails the trial."];
  if (result === "nothing_to_check") return ["warning", "The trial knows too little."];
  return knows_too_little
    ? ["warning", "It passes, but the trial knows too little."]
    : ["good", "It passes the trial."];
}

export function trialFigures({ model_version, check }) {
  const [tone, words] = judgement(check);
  const reported = [
    check.ham_reports > 0 && [`Of ${count(check.ham_reports)} good`, check.live_flags, check.candidate_flags],
    check.spam_reports > 0 && [
      `Of ${count(check.spam_reports)} spam`,
      check.live_catches,
      check.candidate_catches,
    ],
  ].filter(Boolean);
  const columns = [
    ["Reported mail that is flagged", ([name]) => name],
    ["Live", ([, flagged]) => count(flagged), "number"],
    [model_version, ([, , flagged]) => count(flagged), "number"],
  ];
  return [
    notice(tone, [strong(words), " ", check.summary]),
    reported.length > 0 && table(reported, columns, "plain figures"),
    check.trained_on > 0 &&
      hint(`Checked only for wrong labels: ${counted(check.trained_on, "message")} used in training.`),
  ];
}
