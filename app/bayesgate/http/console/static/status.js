// Which version is live, where it flags and blocks, and all that keeps it from acting on mail or learning.

import { get } from "./api.js";
import { chip, link, notice, paragraph, prose, strong } from "./dom.js";
import { count, counted } from "./format.js";

// A healthy node reads the ledger several times in this span.
const STALE_SECONDS = 30;

export async function loadStatus() {
  // The status comes from memory, and is worth showing when the database cannot count.
  const held = get("admin/feedback", { status: "held", limit: 1 }).catch(() => ({ total: null }));
  return { ...(await get("admin/status")), held: (await held).total };
}

export const unknownStatus = () => chip("danger", "Status unknown");

export const isBlocking = ({ enforcing, policy, block_threshold }) =>
  enforcing && !policy.shadow && block_threshold !== null;

export function statusChips(status) {
  const { model_version, enforcing, policy, held, lag_seconds, trouble } = status;
  return [
    chip("plain", strong(model_version), " is live"),
    enforcing && !policy.shadow && chip("good", "Enforcing"),
    !enforcing && chip("warning", "Not enforcing"),
    isBlocking(status) && chip("warning", "Blocking"),
    policy.shadow && chip("warning", "Shadow mode"),
    !policy.learning && chip("warning", "Learning off"),
    held > 0 && chip("warning", `${count(held)} held`),
    trouble
      ? chip("danger", "Node in trouble")
      : lag_seconds > STALE_SECONDS && chip("danger", "Out of date"),
  ];
}

export function thresholdsInUse(status) {
  const { threshold, threshold_rests_on, block_threshold } = status;
  const blocking = isBlocking(status)
    ? "Mail is blocked from "
    : "Once mail is acted on, it is blocked from ";
  return paragraph(
    ["The threshold is ", strong(threshold), `. It rests on ${threshold_rests_on}. `],
    block_threshold === null ? "No mail is blocked." : [blocking, strong(block_threshold), "."],
  );
}

function nodeNotice({ trouble, lag_seconds }) {
  const isStale = lag_seconds > STALE_SECONDS;
  if (!trouble && !isStale) return null;
  return notice("danger", [
    strong("This node is not following the ledger."),
    trouble && ` It reports: ${trouble}.`,
    isStale && ` It was last up to date ${counted(Math.round(lag_seconds), "second")} ago.`,
    " It goes on scoring with the model and policy that it has, and keeps trying.",
  ]);
}

export function statusNotices(status) {
  const { notice: shortfall, policy, held } = status;
  const settings = () => link("settings", "Open settings");
  return [
    nodeNotice(status),
    shortfall && notice("warning", [strong("All mail is accepted."), prose(` The service is ${shortfall}.`)]),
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
