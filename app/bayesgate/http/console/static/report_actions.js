// Revoke reports or accept held ones, after a dry run. `which` selects by `reporter` and `status`.

import { get, send } from "./api.js";
import { propose } from "./dialog.js";
import { empty, hint, notice, paragraph, strong } from "./dom.js";
import { count, counted, reporterName } from "./format.js";
import { timeRange } from "./time_range.js";

const whose = ({ reporter }) => (reporter === undefined ? "everyone" : reporterName(reporter));

/** Ends the selection at its newest report, so that none arriving after the dry run is touched unseen. */
async function pinned(selection) {
  const [newest] = (await get("admin/feedback", { ...selection, limit: 1 })).reports;
  return newest && { ...selection, until: newest.at };
}

export function proposeRevoke(which, since) {
  const range = timeRange(which, since);
  const isHeld = which.status === "held";
  propose(
    [isHeld ? "Discard held reports from " : "Revoke reports from ", whose(which)],
    range.fields,
    async () => {
      const wanted = { ...which, ...range.read() };
      if (which.reporter === undefined && !wanted.since) return { body: empty("Say from when to revoke.") };
      const selection = await pinned(wanted);
      const revoke = (dry_run) => send("POST", "admin/feedback/revoke", { ...selection, dry_run });
      const trial = selection && (await revoke(true));
      if (!trial?.revoked) return { body: empty("This range holds no report to revoke.") };
      const reports = counted(trial.revoked, "report");
      const effect = trial.rebuilt_from
        ? `The model is rebuilt from ${trial.rebuilt_from} as if they had never come. Scoring goes on meanwhile.`
        : "The live model has not learned them, so no score changes.";
      return {
        body: [
          paragraph(strong(`${reports} would be revoked.`), ` ${effect}`),
          hint("All other reports stay. A revoke cannot be undone, not even by a rollback."),
        ],
        label: `${isHeld ? "Discard" : "Revoke"} ${reports}`,
        danger: true,
        run: async () => [
          `Revoked ${counted((await revoke(false)).revoked, "report")} from `,
          whose(which),
          ".",
        ],
      };
    },
  );
}

export function proposeAccept(which) {
  propose(["Accept held reports from ", whose(which)], [], async () => {
    const selection = await pinned({ ...which, status: "held" });
    if (!selection) return { body: empty("None is held any more.") };
    const accept = (dry_run) => send("POST", "admin/feedback/accept", { ...selection, dry_run });
    const [trial, { reporters }] = await Promise.all([accept(true), get("admin/reporters", selection)]);
    const [busiest] = reporters;
    const reports = counted(trial.accepted, "report");
    return {
      body: [
        paragraph(strong(`${reports} would be learned,`), " in the order in which they came."),
        busiest?.spam > 0 &&
          notice("warning", [
            `They include ${count(busiest.spam)} as spam from `,
            reporterName(busiest.reporter),
            ". If those messages are good, mail like them will be flagged.",
          ]),
        hint("Accepted reports can be revoked later."),
      ],
      label: `Accept ${reports}`,
      run: async () => [
        `Accepted ${counted((await accept(false)).accepted, "report")} from `,
        whose(which),
        ".",
      ],
    };
  });
}
