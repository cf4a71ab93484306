// Save the live model, activate a version, or roll back. A switch is tried as a dry run first.

import { send } from "./api.js";
import { propose } from "./dialog.js";
import { hint, html, notice, paragraph, strong, tick } from "./dom.js";
import { effectOnMail, isDangerous, warningNotices } from "./effects.js";
import { counted, randomId } from "./format.js";
import { trialFigures } from "./trial.js";

function keepReports() {
  const box = html("input", { type: "checkbox" });
  return [
    box,
    tick("Keep the reports", box, "Otherwise, what the live model has learned from reports stays behind."),
  ];
}

export function proposeSave() {
  const request_id = randomId();
  propose("Save the live model", [], async () => ({
    body: paragraph("It becomes a new version, with the reports learned so far. No score changes."),
    label: "Save",
    run: async () => {
      const { version, created } = await send("POST", "admin/models", { request_id });
      return { words: created ? `Saved as ${version}.` : `It was already saved as ${version}.` };
    },
  }));
}

/** With these, a switch happens only once, and only as its dry run said. */
const guardsOf = (trial) => ({ expected_switch: trial.last_switch, keep_enforcing: !trial.stops_filtering });

function effectsOf(trial) {
  const { model_version, reports_dropped, reports_kept, self_learned_dropped } = trial;
  return [
    warningNotices(trial),
    reports_dropped > 0 &&
      notice("warning", strong(`The model loses ${counted(reports_dropped, "report")}.`)),
    paragraph(
      !reports_dropped && "No report leaves the model. ",
      reports_kept > 0 && `It keeps ${counted(reports_kept, "report")} that ${model_version} lacks. `,
      self_learned_dropped > 0 &&
        `It loses ${counted(self_learned_dropped, "message")} that it learned by itself. `,
      trial.enforcing && `The threshold will be ${trial.threshold}.`,
    ),
    trialFigures(trial),
    effectOnMail(trial),
    hint("The state that you leave stays stored, so you can return to it."),
  ];
}

export function proposeActivation(version) {
  const [keep, keepField] = keepReports();
  propose(`Activate ${version}`, keepField, async () => {
    const activate = (how) =>
      send("POST", `admin/models/${version}/activate`, { keep_feedback: keep.checked, ...how });
    const trial = await activate({ dry_run: true });
    const force = Boolean(trial.check.worse);
    return {
      body: effectsOf(trial),
      label: `${force ? "Force" : "Activate"} ${version}`,
      danger: isDangerous(trial),
      consent: force && "Activate it anyway",
      run: async () => ({
        words: `${(await activate({ force, ...guardsOf(trial) })).model_version} is live.`,
      }),
    };
  });
}

export function proposeRollback() {
  const [keep, keepField] = keepReports();
  propose("Roll back", keepField, async () => {
    const rollBack = (how) => send("POST", "admin/rollback", { keep_feedback: keep.checked, ...how });
    const trial = await rollBack({ dry_run: true });
    const { model_version: target, previous_version: live } = trial;
    const route =
      target === live ? ", without what it has learned since it was stored." : `, in place of ${live}.`;
    // A report that comes in meanwhile is no switch, but it changes where a rollback lands.
    const guards = { ...guardsOf(trial), expected_target: target };
    return {
      body: [
        paragraph(strong(`This lands on ${target}`), route),
        trial.passed_over.map(({ version, cause }) =>
          notice("warning", `${version} is passed over: ${cause}`),
        ),
        effectsOf(trial),
      ],
      label: `Roll back to ${target}`,
      danger: isDangerous(trial),
      run: async () => ({ words: `Rolled back to ${(await rollBack(guards)).model_version}.` }),
    };
  });
}
