// Revoke, reinstate or accept reports, after a dry run. `which` selects by `reporter` and `status`.

import { Refusal, get, send } from "./api.js";
import { propose } from "./dialog.js";
import { empty, hint, notice, paragraph, strong } from "./dom.js";
import { SELF, count, counted, reporterName } from "./format.js";
import { timeRange } from "./time_range.js";

const whose = ({ reporter }) => (reporter === undefined ? "everyone" : reporterName(reporter));

export const revokedWords = ({ revoked, held }) =>
  revoked > 0 && held === revoked
    ? `Discarded ${counted(revoked, "held report")}`
    : `Revoked ${counted(revoked, "report")}`;

/** Ends the selection at its newest report, so that none arriving after the dry run is touched unseen. */
async function pinned(selection) {
  const [newest] = (await get("admin/feedback", { ...selection, limit: 1 })).reports;
  return newest && { ...selection, until: newest.at };
}

/** `verb` is also the field that counts the reports. A change that found none is no success. */
async function changed(path, selection, verb) {
  const done = await send("POST", path, selection);
  if (!done[verb])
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

export function proposeRevoke(which, since) {
  const range = timeRange(which, since);
  const isHeld = which.status === "held";
  const title = [isHeld ? "Discard held reports from " : "Revoke reports from ", whose(which)];
  propose(title, range.fields, async () => {
    const wanted = { ...which, ...range.read() };
    if (which.reporter === undefined && !wanted.since) return { body: empty("Say from when to revoke.") };
    const selection = await pinned(wanted);
    const trial = await send("POST", "admin/feedback/revoke", { ...(selection ?? wanted), dry_run: true });
    if (!selection || !trial.revoked)
      return { body: [empty("This range holds no report to revoke."), leftOut(trial)] };
    const reports = counted(trial.revoked, "report");
    return {
      body: [
        paragraph(
          strong(`${reports} would be ${isHeld ? "discarded" : "revoked"}.`),
          effectOf(trial, "they had never come"),
        ),
        trial.correspondents > 0 && paragraph("The record of whom they wrote to in this range goes too."),
        leftOut(trial),
        which.reporter === SELF &&
          hint("The service goes on learning until you turn self-learning off in Settings."),
        hint(
          "All other reports stay. You can undo this in History, for as long as the reports’ text is kept.",
        ),
      ],
      label: `${isHeld ? "Discard" : "Revoke"} ${reports}`,
      danger: true,
      run: async () => [
        revokedWords(await changed("admin/feedback/revoke", selection, "revoked")),
        " from ",
        whose(which),
        ".",
      ],
    };
  });
}

/** `which` names a `reporter`, or the revision of a `revoke`; `revoked` is then what that one selected. */
export function proposeReinstate(which, revoked = which) {
  const range = timeRange({});
  const from = revoked.id === undefined ? ["from ", whose(revoked)] : `numbered ${revoked.id}`;
  const title = [which.revoke ? "Undo the revoke of reports " : "Reinstate reports ", from];
  propose(title, range.fields, async () => {
    const selection = { ...which, ...range.read() };
    const trial = await send("POST", "admin/feedback/reinstate", { ...selection, dry_run: true });
    if (!trial.reinstated) return { body: empty("None of these reports is revoked now.") };
    const reports = counted(trial.reinstated, "report");
    return {
      body: [
        paragraph(strong(`${reports} would be reinstated.`), effectOf(trial, "they had never been revoked")),
        trial.held > 0 && hint(`${count(trial.held)} of them would be held again, as before.`),
      ],
      label: `Reinstate ${reports}`,
      run: async () => {
        const { reinstated } = await changed("admin/feedback/reinstate", selection, "reinstated");
        return [`Reinstated ${counted(reinstated, "report")} `, from, "."];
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
    const selection = await pinned({ ...which, status: "held" });
    if (!selection) return { body: empty("None is held any more.") };
    const [trial, senders] = await Promise.all([
      send("POST", "admin/feedback/accept", { ...selection, dry_run: true }),
      get("admin/reporters", { ...selection, order: "spam", limit: 1 }),
    ]);
    const reports = counted(trial.accepted, "report");
    return {
      body: [
        paragraph(strong(`${reports} would be learned,`), " in the order in which they came."),
        spamWarning(senders),
        hint("Accepted reports can be revoked later."),
      ],
      label: `Accept ${reports}`,
      run: async () => {
        const { accepted } = await changed("admin/feedback/accept", selection, "accepted");
        return [`Accepted ${counted(accepted, "report")} from `, whose(which), "."];
      },
    };
  });
}
