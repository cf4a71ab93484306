// Save the live model, activate a version, or roll back. A switch is tried as a dry run first.

import { get, send } from "./api.js";
import { propose } from "./dialog.js";
import { hint, html, notice, paragraph, strong, table, tick } from "./dom.js";
import { count, counted } from "./format.js";

const NOTHING_LOST = "The state that you leave stays stored, so you can return to it.";

function keepReports() {
  const box = html("input", { type: "checkbox" });
  return [
    box,
    tick("Keep the reports", box, "Otherwise, what the live model has learned from reports stays behind."),
  ];
}

export function proposeSave() {
  propose("Save the live model", [], async () => ({
    body: paragraph("It becomes a new version, with the reports learned so far. No score changes."),
    label: "Save",
    run: async () => `Saved as ${(await send("POST", "admin/models", {})).version}.`,
  }));
}

function checkFigures(version, check) {
  if (!check) return notice("warning", "Not checked: the live model’s table is damaged.");
  if (!check.ham_reports)
    return notice("warning", "Not checked: nobody has reported good mail to try it on.");
  const flags = [
    ["The live model", check.live_flags],
    [version, check.candidate_flags],
  ];
  return [
    paragraph(`Tried on ${counted(check.ham_reports, "message")} recently reported as good:`),
    table(
      flags,
      [
        ["Model", ([name]) => name],
        ["Good mail flagged", ([, n]) => count(n), "number"],
      ],
      "plain",
    ),
    check.worse
      ? notice("danger", [strong("Refused."), ` ${version} would clearly flag more good mail.`])
      : notice("good", [strong("Passed."), ` ${version} does not clearly flag more good mail.`]),
  ];
}

export function proposeActivation(version) {
  const [keep, keepField] = keepReports();
  propose(`Activate ${version}`, keepField, async () => {
    const activate = (how) =>
      send("POST", `admin/models/${version}/activate`, { keep_feedback: keep.checked, ...how });
    const { check } = await activate({ dry_run: true });
    const isRefused = Boolean(check?.worse);
    return {
      body: [checkFigures(version, check), hint(NOTHING_LOST)],
      label: `${isRefused ? "Force" : "Activate"} ${version}`,
      danger: isRefused,
      consent: isRefused && "Activate it anyway",
      run: async () => `${(await activate({ force: isRefused })).model_version} is live.`,
    };
  });
}

const rollBack = (how) => send("POST", "admin/rollback", how);

/** Where a rollback lands, and the options with which it can land only there, and only once. */
async function planRollback(keep_feedback) {
  const tried = async (how) => {
    const landing = await rollBack({ ...how, dry_run: true });
    return { landing, how: { ...how, expected_target: landing.model_version } };
  };
  const { model_version: expected_version } = await get("admin/models");
  // Right after a version was rolled back to itself, the API takes only the target as a guard.
  return tried({ keep_feedback, expected_version }).catch((error) =>
    error.status === 409 ? tried({ keep_feedback }) : Promise.reject(error),
  );
}

export function proposeRollback() {
  const [keep, keepField] = keepReports();
  propose("Roll back", keepField, async () => {
    const { landing, how } = await planRollback(keep.checked);
    const { model_version: target, previous_version: live } = landing;
    const route =
      target === live ? ", without what it has learned since it was stored." : `, in place of ${live}.`;
    return {
      body: [paragraph(strong(`This lands on ${target}`), route), hint(NOTHING_LOST)],
      label: `Roll back to ${target}`,
      run: async () => `Rolled back to ${(await rollBack(how)).model_version}.`,
    };
  });
}
