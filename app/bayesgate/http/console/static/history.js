// Who changed what, and when, newest first.

import { get } from "./api.js";
import { button, card, heading, hint, html, problem, row, show, table } from "./dom.js";
import { ZONE, counted, reporterName, time } from "./format.js";
import { policyName, policyValue } from "./settings.js";

const PAGE_LENGTH = 50;

const selection = ({ reporter, id, since, until }) => [
  reporter !== undefined && [" from ", reporterName(reporter)],
  id !== undefined && `, number ${id}`,
  since && [", since ", time(since)],
  until && [", until ", time(until)],
];

const switched = ({ from, keep_feedback, force, left_as }) => [
  ` from ${from}`,
  force && ", by force",
  keep_feedback && ", keeping the reports",
  left_as && left_as !== from && `; the state left is ${left_as}`,
];

const WORDS = {
  add: ({ version, kind }) => `Added ${version}${kind ? ` (${kind})` : ""}`,
  save: ({ version }) => `Saved the live model as ${version}`,
  checkpoint: ({ version }) => `Saved checkpoint ${version}`,
  delete: ({ version }) => `Deleted ${version}`,
  activate: (detail) => [`Switched to ${detail.to}`, switched(detail)],
  rollback: (detail) => [`Rolled back to ${detail.to}`, switched(detail)],
  revoke: (detail) => [`Revoked ${counted(detail.revoked, "report")}`, selection(detail)],
  release: (detail) => [`Accepted ${counted(detail.accepted, "held report")}`, selection(detail)],
  forget: ({ id }) => `Forgot report ${id}`,
  decay: ({ factor }) => `Multiplied all counts by ${factor}`,
  prior: ({ from, to }) => `Prior: ${from ?? "the model’s own"} → ${to ?? "the model’s own"}`,
  policy: ({ from, to }) =>
    Object.keys(to)
      .map((name) => `${policyName(name)}: ${policyValue(from[name])} → ${policyValue(to[name])}`)
      .join("; "),
};

const COLUMNS = [
  ["Change", ({ kind, detail }) => WORDS[kind]?.(detail) ?? `${kind} ${JSON.stringify(detail)}`, "lead"],
  ["When", (entry) => time(entry.at)],
  ["Who", (entry) => reporterName(entry.actor), "name"],
  ["Revision", (entry) => entry.revision, "number"],
];

export async function historyPage() {
  const listed = html("div", { class: "stack", tabindex: -1 });
  const failure = html("div", {});

  async function extend(earlier, before) {
    const page = await get("admin/history", { limit: PAGE_LENGTH, before });
    const entries = [...earlier, ...page.history];
    const older = () =>
      extend(entries, page.next_before).then(
        () => listed.focus({ preventScroll: true }),
        (error) => show(failure, problem(error)),
      );
    show(
      listed,
      table(entries, COLUMNS),
      page.next_before !== null && row(button("Show older", older)),
      show(failure),
    );
  }

  await extend([]);
  return [
    heading("History"),
    card("Changes", hint(`Everything but single reports. Times are in ${ZONE}.`), listed),
  ];
}
