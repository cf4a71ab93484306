// Who changed what, and when, newest first.

import { button, card, heading, hint, link, under } from "./dom.js";
import { ZONE, count, counted, quoted, reporterName, time } from "./format.js";
import { pagedTable } from "./paging.js";
import { changeWords } from "./policy_fields.js";
import { proposeReinstate, revokedWords } from "./report_actions.js";
import { proposeUndoOfRules } from "./rule_actions.js";

const selection = ({ reporter, id, since, until }) => [
  reporter !== undefined && [" from ", reporterName(reporter)],
  id !== undefined && `, number ${id}`,
  since && [", since ", time(since)],
  until && [", until ", time(until)],
];

const besides = ({ correspondents }) => correspondents > 0 && ", and the record of whom they wrote to";

const switched = ({ from, keep_feedback, force, left_as }) => [
  ` from ${from}`,
  force && ", by force",
  keep_feedback && ", keeping the reports",
  left_as && left_as !== from && `; the state left is ${left_as}`,
];

const revoked = (detail) => [
  revokedWords(detail),
  detail.held > 0 && detail.held < detail.revoked && ` (${count(detail.held)} held)`,
  selection(detail),
  besides(detail),
];

const rulesChanged = ({ added, deleted, delivery, note, undoes }) => [
  added && ["Added to the rules: ", quoted(added)],
  !added &&
    (deleted ? ["Deleted from the rules: ", quoted(deleted)] : "Changed rules that have since been erased"),
  added && deleted && [", in place of ", quoted(deleted)],
  delivery && [", from ", link("deliveries", "a delivery", { id: delivery })],
  undoes && `, to undo revision ${undoes}`,
  note && under(quoted(note)),
];

const WORDS = {
  add: ({ version, kind }) => `Added ${version}${kind ? ` (${kind})` : ""}`,
  save: ({ version }) => `Saved the live model as ${version}`,
  checkpoint: ({ version }) => `Saved checkpoint ${version}`,
  delete: ({ version }) => `Deleted ${version}`,
  activate: (detail) => [`Switched to ${detail.to}`, switched(detail)],
  rollback: (detail) => [`Rolled back to ${detail.to}`, switched(detail)],
  revoke: revoked,
  reinstate: (detail) => [
    `Reinstated ${counted(detail.reinstated, "report")}`,
    selection(detail),
    besides(detail),
  ],
  release: (detail) => [`Accepted ${counted(detail.accepted, "held report")}`, selection(detail)],
  forget: ({ id }) => `Forgot report ${id}`,
  decay: ({ factor }) => `Multiplied all counts by ${factor}`,
  prior: ({ from, to }) => `Prior: ${from ?? "the model’s own"} → ${to ?? "the model’s own"}`,
  policy: ({ from, to }) => changeWords(Object.keys(to), from, to),
  rules: rulesChanged,
  erase: ({ deliveries, reports, rules }) =>
    `Erased a person: ${counted(deliveries, "delivery", "deliveries")}, ${counted(reports, "report")} and ${counted(rules, "rule")}`,
};

const UNDO = {
  revoke: (revision, detail) => proposeReinstate({ revoke: revision }, detail),
  rules: (revision, detail) => proposeUndoOfRules(revision, rulesChanged(detail)),
};

const undo = ({ kind, revision, detail }) =>
  kind in UNDO &&
  button("Undo…", () => UNDO[kind](revision, detail), { "aria-label": `Undo revision ${revision}` });

const COLUMNS = [
  ["Change", ({ kind, detail }) => WORDS[kind]?.(detail) ?? `${kind} ${JSON.stringify(detail)}`, "lead"],
  ["When", (entry) => time(entry.at)],
  ["Who", (entry) => reporterName(entry.actor), "name"],
  ["Revision", (entry) => entry.revision, "number"],
  ["Action", undo, "actions"],
];

export async function historyPage({ visit }) {
  const listed = await pagedTable({
    visit,
    path: "admin/history",
    field: "history",
    columns: COLUMNS,
    none: "Nothing has changed.",
  });
  return [
    heading("History"),
    card("Changes", hint(`Everything but single reports. Times are in ${ZONE}.`), listed),
  ];
}
