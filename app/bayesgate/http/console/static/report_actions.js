// Revoke, reinstate or accept reports, after a dry run. `which` selects by `reporter` and `status`.

import { Refusal, get, send } from "./api.js";
import { propose } from "./dialog.js";
import { button, empty, hint, html, link, notice, paragraph, strong, table } from "./dom.js";
import { effectOnMail, isDangerous, warningNotices } from "./effects.js";
import { SELF, count, counted, reporterName, reporterText } from "./format.js";
import { REPORT } from "./report_columns.js";
import { timeRange } from "./time_range.js";

const REPORTS_SHOWN = 5;

const whose = ({ reporter }) => (reporter === undefined ? "everyone" : reporterName(reporter));

export const revokedWords = ({ revoked, held }) =>
  revoked > 0 && held === revoked
    ? `Discarded ${counted(revoked, "held report")}`
    : `Revoked ${counted(revoked, "report")}`;

const newestOf = (selection) => get("admin/feedback", { ...selection, limit: REPORTS_SHOWN });

/** Ends the selection at the latest of `times`, so that nothing that comes after the dry run is touched. */
function pinned(selection, ...times) {
  const until = times
    .filter(Boolean)
    .reduce((one, other) => (Date.parse(other) > Date.parse(one) ? other : one));
  return selection.until && Date.parse(selection.until) < Date.parse(until)
    ? selection
    : { ...selection, until };
}

/** A revoke of a login also takes the record of whom it wrote to. */
async function lastWritten({ reporter, status, id }) {
  if (!reporter || status || id) return undefined;
  const [user] = (await get("admin/correspondents", { user: reporter })).users;
  // Rounded up, since the ledger counts microseconds.
  return user && new Date(Date.parse(user.last_written) + 1).toISOString();
}

function reviewOf({ reports, total }, { reporter }) {
  if (!reports.length) return null;
  const columns = [REPORT.message, ...(reporter === undefined ? [REPORT.reporter] : []), REPORT.label];
  return html(
    "section",
    { class: "stack", "aria-label": "The reports" },
    html("h3", {}, total > reports.length ? "The newest reports" : "The reports"),
    table(reports, columns),
    total > reports.length && reporter !== undefined && hint(link("reporters", "See them all", { reporter })),
  );
}

/** `verb` is also the field that counts the reports. A change that found none is no success. */
async function changed(path, selection, verb) {
  const done = await send("POST", path, selection);
  if (!done[verb] && !done.correspondents)
    throw new Refusal(`Nothing was ${verb}: these reports were dealt with in the meantime.`, 409);
  return done;
}

const effectOf = ({ rebuilt_from }, how) =>
  rebuilt_from
    ? ` The model is rebuilt from ${rebuilt_from} as if ${how}. Scoring goes on meanwhile.`
    : " This changes no score of the live model.";

const leftOut = ({ outside_period }) =>
  outside_period > 0 &&
  notice("warning", [
    strong(`Left out: ${counted(outside_period, "report")} outside this range.`),
    " Clear From and To to take all.",
  ]);

function takenBy({ revoked, correspondents }) {
  return revoked || !correspondents ? counted(revoked, "report") : "the correspondents";
}

export function proposeRevoke(which, since) {
  const range = which.id ? { fields: [], read: () => ({}) } : timeRange(which, since);
  const isHeld = which.status === "held";
  const title = [
    isHeld ? "Discard held reports" : which.id ? "Revoke a report" : "Revoke reports",
    " from ",
    whose(which),
  ];
  propose(title, range.fields, async () => {
    const wanted = { ...which, ...range.read() };
    if (which.reporter === undefined && !wanted.since) return { body: empty("Say from when to revoke.") };
    const [newest, written] = await Promise.all([newestOf(wanted), lastWritten(which)]);
    const selection = (newest.total > 0 || written) && pinned(wanted, newest.reports[0]?.at, written);
    const trial = await send("POST", "admin/feedback/revoke", { ...(selection || wanted), dry_run: true });
    if (!selection || !(trial.revoked || trial.correspondents))
      return { body: [empty("This range holds no report to revoke."), leftOut(trial)] };
    return {
      body: [
        paragraph(
          strong(`${counted(trial.revoked, "report")} would be ${isHeld ? "discarded" : "revoked"}.`),
          effectOf(trial, "they had never come"),
        ),
        trial.correspondents > 0 && paragraph("The record of whom they wrote to in this range goes too."),
        warningNotices(trial),
        leftOut(trial),
        trial.rebuilt_from && effectOnMail(trial),
        reviewOf(newest, which),
        which.reporter === SELF &&
          hint("The service goes on learning until you turn self-learning off in Settings."),
        hint(
          "All other reports stay. You can undo this in History, for as long as the reports’ text is kept.",
        ),
      ],
      label: `${isHeld ? "Discard" : "Revoke"} ${takenBy(trial)}`,
      danger: true,
      run: async () => {
        const done = await changed("admin/feedback/revoke", selection, "revoked");
        return {
          words: [
            done.revoked ? revokedWords(done) : `Revoked ${takenBy(done)}`,
            " from ",
            whose(which),
            ".",
          ],
        };
      },
    };
  });
}

export const actionFor = (text, { reporter }, act, attributes) =>
  button(`${text}…`, act, { "aria-label": `${text}: ${reporterText(reporter)}`, ...attributes });

export const revokeButton = (which, since, attributes) =>
  actionFor("Revoke", which, () => proposeRevoke(which, since), attributes);

export const revokeOneColumn = [
  "Action",
  ({ id, reporter, status }) =>
    !["revoked", "forgotten"].includes(status) &&
    revokeButton({ id, reporter }, undefined, { "aria-label": `Revoke report ${id}` }),
  "actions",
];

/** `which` names a `reporter`, or the revision of a `revoke`; `revoked` is then what that one selected. */
export function proposeReinstate(which, revoked = which) {
  const range = timeRange({});
  const title = [
    which.revoke ? "Undo the revoke of " : "Reinstate ",
    revoked.id ? `report ${revoked.id}` : "reports",
    [" from ", whose(revoked)],
  ];
  propose(title, range.fields, async () => {
    const selection = { ...which, ...range.read() };
    const trial = await send("POST", "admin/feedback/reinstate", { ...selection, dry_run: true });
    if (!trial.reinstated && !trial.correspondents)
      return { body: empty("None of these reports is revoked now.") };
    const reports = counted(trial.reinstated, "report");
    return {
      body: [
        paragraph(strong(`${reports} would be reinstated.`), effectOf(trial, "they had never been revoked")),
        trial.held > 0 && hint(`${count(trial.held)} of them would be held again, as before.`),
        trial.correspondents > 0 && paragraph("The record of whom they wrote to comes back too."),
        warningNotices(trial),
        trial.rebuilt_from && effectOnMail(trial),
      ],
      danger: isDangerous(trial),
      label: `Reinstate ${reports}`,
      run: async () => {
        const { reinstated } = await changed("admin/feedback/reinstate", selection, "reinstated");
        return { words: [`Reinstated ${counted(reinstated, "report")} from `, whose(revoked), "."] };
      },
    };
  });
}

function spamWarning({ reporters: [most], totals }) {
  if (!totals.spam) return null;
  return notice("warning", [
    [`They include ${count(most.spam)} as spam from `, reporterName(most.reporter)],
    totals.spam > most.spam && `, and ${count(totals.spam - most.spam)} from others`,
    ". If those messages are good, mail like them may be flagged.",
  ]);
}

export function proposeAccept(which) {
  propose(["Accept held reports from ", whose(which)], [], async () => {
    const held = { ...which, status: "held" };
    const newest = await newestOf(held);
    if (!newest.total) return { body: empty("None is held any more.") };
    const selection = pinned(held, newest.reports[0].at);
    const [trial, senders] = await Promise.all([
      send("POST", "admin/feedback/accept", { ...selection, dry_run: true }),
      get("admin/reporters", { ...selection, order: "spam", limit: 1 }),
    ]);
    const reports = counted(trial.accepted, "report");
    return {
      body: [
        paragraph(strong(`${reports} would be learned,`), " in the order in which they came."),
        warningNotices(trial),
        spamWarning(senders),
        effectOnMail(trial),
        reviewOf(newest, which),
        hint("Accepted reports can be revoked later."),
      ],
      label: `Accept ${reports}`,
      danger: isDangerous(trial),
      run: async () => {
        const { accepted } = await changed("admin/feedback/accept", selection, "accepted");
        return { words: [`Accepted ${counted(accepted, "report")} from `, whose(which), "."] };
      },
    };
  });
}
