// Which version is live, where it flags and blocks, and all that keeps it from acting on mail or learning.

import { get } from "./api.js";
import { chip, link, notice, paragraph, prose, sentence, strong } from "./dom.js";
import { HOUR, count, counted, quoted, time } from "./format.js";

// A healthy node reads the ledger several times in this span.
const STALE_SECONDS = 30;
// The score from which the service counts a login's mail as spam.
const SURE_SPAM = 0.99;

export async function loadStatus() {
  // The status comes from memory, and is worth showing when the database cannot count.
  const held = get("admin/feedback", { status: "held", limit: 1 }).catch(() => ({ total: null }));
  return { ...(await get("admin/status")), held: (await held).total };
}

export const unknownStatus = () => chip("danger", "Status unknown");

export const isBlocking = ({ enforcing, policy, block_threshold }) =>
  enforcing && !policy.shadow && block_threshold !== null;

// Neither too little mail nor shadow mode is the cause, so no score can reach the threshold.
const flagsNothing = ({ enforcing, policy, filtering }) => enforcing && !policy.shadow && !filtering;

export function statusChips(status) {
  const { model_version, enforcing, policy, held, lag_seconds, trouble } = status;
  return [
    chip("plain", strong(model_version), " is live"),
    status.filtering && chip("good", "Enforcing"),
    flagsNothing(status) && chip("danger", "Flags nothing"),
    !enforcing && chip("warning", "Not enforcing"),
    isBlocking(status) && chip("warning", "Blocking"),
    policy.shadow && chip("warning", "Shadow mode"),
    !policy.learning && chip("warning", "Learning off"),
    status.prior_overridden && chip("warning", "Prior set"),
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

const spammingNotice = ({ user, messages, recipients, last_at }) =>
  notice(
    "danger",
    [
      strong("The login ", quoted(user), " sends spam:"),
      ` ${counted(messages, "message")} to ${counted(recipients, "recipient")}, the last on `,
      [time(last_at), ". Its password may be stolen. Outgoing mail is not stopped."],
    ],
    link("deliveries", "See its mail", { user, min_score: SURE_SPAM }),
  );

function tokenlessNotice({ count: deliveries, last_at }) {
  // The count lasts until a restart, also once the gateway is mended.
  if (!deliveries || Date.now() - Date.parse(last_at) > 24 * HOUR) return null;
  return notice("warning", [
    strong("A gateway sends no token."),
    ` ${counted(deliveries, "delivery", "deliveries")} came without one, the last on `,
    time(last_at),
    ". They get no personal history, and teach nothing. Have it send the score token, or the feedback token if none is set.",
  ]);
}

export function statusNotices(status) {
  const { notice: shortfall, policy, held } = status;
  const settings = () => link("settings", "Open settings");
  return [
    nodeNotice(status),
    status.spamming_logins.map(spammingNotice),
    flagsNothing(status) &&
      notice("danger", [strong("No score is flagged. "), sentence(status.idle_because)], settings()),
    status.warnings.map((words) => notice("warning", sentence(words), settings())),
    tokenlessNotice(status.tokenless_deliveries),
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
