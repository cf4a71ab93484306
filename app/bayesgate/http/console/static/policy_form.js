// Edit the policy. A field follows the service until it is edited, and only edited fields are sent.

import { get, send } from "./api.js";
import { propose } from "./dialog.js";
import { button, empty, form, html, notice, row, show, table } from "./dom.js";
import { effectOnMail, isDangerous, warningNotices } from "./effects.js";
import { percent, rounded } from "./format.js";
import { POLICY, changeWords, controlFor, policyValue, withTitles } from "./policy_fields.js";
import { isBlocking, thresholdsInUse } from "./status.js";

const NAMES = Object.keys(POLICY);
// Below this, a day's reports can outweigh all of training.
const FAST_DECAY = 0.999;

/** `now` and `then` are the status before and after the change. */
function cautions(patch, now, then) {
  const blocks = then.block_threshold !== null;
  const blocksMore = blocks && (now.block_threshold === null || then.block_threshold < now.block_threshold);
  const halfLife = () => rounded(Math.log(0.5) / Math.log(patch.decay));
  return [
    then.threshold < now.threshold && "A lower threshold flags more good mail.",
    patch.false_positive_budget > now.policy.false_positive_budget &&
      `Up to ${percent(patch.false_positive_budget)} of good mail may be flagged.`,
    (blocksMore || (isBlocking(then) && !isBlocking(now))) &&
      `Blocking ${isBlocking(then) ? "takes effect at once" : "takes effect once mail is acted on"}. ` +
        "Blocked mail never reaches its reader, who cannot report the mistake.",
    blocks &&
      then.block_threshold <= then.threshold &&
      "The block threshold is no higher than the flag threshold, so all that the score flags is blocked.",
    patch.decay < FAST_DECAY &&
      `At this decay, the model forgets half of what it knows every ${halfLife()} reports.`,
    patch.self_learning === false &&
      "People report mostly spam. Without self-learning, the model may drift toward flagging good mail.",
  ].filter(Boolean);
}

async function planFor(patch, now) {
  const trial = await send("PATCH", "admin/policy", { ...patch, dry_run: true }).catch((error) => {
    throw new Error(withTitles(error.message));
  });
  const then = { ...now, ...trial.in_use, policy: { ...now.policy, ...patch } };
  const columns = [
    ["Setting", (name) => POLICY[name].title],
    ["Now", (name) => policyValue(name, now.policy[name])],
    ["New", (name) => policyValue(name, patch[name])],
  ];
  return {
    body: [
      table(Object.keys(patch), columns, "plain"),
      warningNotices(trial),
      trial.in_use && [html("h3", {}, "After the change"), thresholdsInUse(then)],
      cautions(patch, now, then).map((words) => notice("warning", words)),
      effectOnMail(trial),
    ],
    label: "Apply",
    danger: isDangerous(trial),
    run: () => send("PATCH", "admin/policy", patch).then(() => ({ words: "The policy is changed." })),
  };
}

export function policyForm() {
  const controls = Object.fromEntries(NAMES.map((name) => [name, controlFor(name)]));
  const inUse = html("div", {});
  let shown = null;
  const edited = () => (shown ? NAMES.filter((name) => controls[name].read() !== shown[name]) : []);

  function follow(status) {
    const left = edited();
    for (const name of NAMES)
      if (!left.includes(name) && shown?.[name] !== status.policy[name])
        controls[name].write(status.policy[name]);
    shown = status.policy;
    show(inUse, thresholdsInUse(status));
  }

  async function preview() {
    const [seen, now] = [shown, await get("admin/status")];
    follow(now);
    const moved = NAMES.filter((name) => seen[name] !== shown[name]);
    const patch = Object.fromEntries(edited().map((name) => [name, controls[name].read()]));
    const plan = edited().length
      ? await planFor(patch, now)
      : { body: empty("The policy already is as the form shows.") };
    const news =
      moved.length > 0 &&
      notice("warning", `Changed elsewhere in the meantime. ${changeWords(moved, seen, shown)}.`);
    return { ...plan, body: [news, plan.body] };
  }

  const element = form(
    () => propose("Change the policy", [], preview),
    inUse,
    NAMES.map((name) => controls[name].element),
    row(
      html("button", { class: "primary" }, "Change the policy…"),
      button("Discard edits", () => NAMES.forEach((name) => controls[name].write(shown[name]))),
    ),
  );
  return { element, follow };
}
