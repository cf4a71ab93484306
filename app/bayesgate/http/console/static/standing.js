// Which version is live, and everything that keeps it from acting on mail or from learning.

import { get } from "./api.js";
import { chip, link, notice, strong } from "./dom.js";
import { count, counted } from "./format.js";

// A healthy node reads the ledger several times in this span.
const STALE_SECONDS = 30;

export async function loadStanding() {
  // The status comes from memory, and is worth showing when the database cannot count.
  const held = get("admin/feedback", { status: "held", limit: 1 }).catch(() => ({ total: null }));
  return { ...(await get("admin/status")), held: (await held).total };
}

export const unknownStanding = () => chip("danger", "Status unknown");

export function standingChips({ model_version, enforcing, policy, held, lag_seconds }) {
  return [
    chip("plain", strong(model_version), " is live"),
    enforcing && !policy.shadow && chip("good", "Enforcing"),
    !enforcing && chip("warning", "Not enforcing"),
    policy.shadow && chip("warning", "Shadow mode"),
    !policy.learning && chip("warning", "Learning off"),
    held > 0 && chip("warning", `${count(held)} held`),
    lag_seconds > STALE_SECONDS && chip("danger", "Out of date"),
  ];
}

export function standingNotices({ notice: shortfall, policy, held, lag_seconds }) {
  const settings = () => link("settings", "Open settings");
  return [
    lag_seconds > STALE_SECONDS &&
      notice("danger", [
        strong(`This node has not read the database for ${counted(Math.round(lag_seconds), "second")}.`),
        " It goes on scoring with the model that it has.",
      ]),
    shortfall && notice("warning", [strong("All mail is accepted."), ` The service is ${shortfall}`]),
    policy.shadow &&
      notice(
        "warning",
        [strong("Shadow mode."), " Mail is scored, and none is flagged or blocked."],
        settings(),
      ),
    !policy.learning && notice("warning", [strong("Learning is off."), " New reports are held."], settings()),
    held > 0 &&
      notice(
        "warning",
        [strong(`${counted(held, "report")} held.`), " Held reports teach nothing until you accept them."],
        link("reporters", "Review them"),
      ),
  ];
}
