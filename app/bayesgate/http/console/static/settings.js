// The policy and the prior. Both belong to the site, and outlast switches and rollbacks.

import { get, send } from "./api.js";
import { propose } from "./dialog.js";
import {
  button,
  card,
  columns,
  empty,
  field,
  form,
  heading,
  html,
  notice,
  paragraph,
  row,
  table,
  tick,
} from "./dom.js";
import { rounded, signed } from "./format.js";

const POLICY = {
  threshold: ["Flag threshold", "Mail is flagged from this spam probability up. Raise it to flag less."],
  block_threshold: [
    "Block threshold",
    "Mail is refused from here up. Leave it empty to block nothing; 0.95 is usual.",
  ],
  decay: ["Decay", "Each report first multiplies all earlier counts by this. 1 forgets nothing."],
  shadow: ["Shadow mode", "Score and log all mail, but accept it whatever its score."],
  learning: ["Learning", "While this is off, reports are held for you to accept or revoke."],
};
// Below this, a day's reports can outweigh all of training.
const FAST_DECAY = 0.999;

export const policyName = (name) => POLICY[name]?.[0] ?? name;
export const policyValue = (value) =>
  value === true ? "on" : value === false || value === null ? "off" : `${value}`;

const fraction = (value, required) =>
  html("input", { type: "number", min: 0, max: 1, step: "any", value, required });
const valueOf = (input) =>
  input.type === "checkbox" ? input.checked : input.value ? Number(input.value) : null;
const logOdds = (probability) => Math.log(probability / (1 - probability));

function policyWarnings(patch, old) {
  const { threshold, block_threshold: blockAt, decay } = patch;
  const halfLife = () => rounded(Math.log(0.5) / Math.log(decay));
  return [
    threshold < old.threshold && "A lower threshold flags more good mail.",
    typeof blockAt === "number" && "Blocked mail never reaches its reader, who cannot report the mistake.",
    decay < FAST_DECAY &&
      `At this decay, the model forgets half of what it knows every ${halfLife()} reports.`,
  ].filter(Boolean);
}

function proposePolicy(inputs) {
  propose("Change the policy", [], async () => {
    // Only what was edited is sent, so that another operator's change to the rest stands.
    const edited = inputs.filter(({ input, shown }) => valueOf(input) !== shown);
    if (!edited.length) return { body: empty("You have changed nothing.") };
    const patch = Object.fromEntries(edited.map(({ name, input }) => [name, valueOf(input)]));
    const old = await get("admin/policy");
    const listed = table(
      Object.keys(patch),
      [
        ["Setting", policyName],
        ["Now", (name) => policyValue(old[name])],
        ["New", (name) => policyValue(patch[name])],
      ],
      "plain",
    );
    return {
      body: [listed, policyWarnings(patch, old).map((words) => notice("warning", words))],
      label: "Apply",
      run: () => send("PATCH", "admin/policy", patch).then(() => "The policy is changed."),
    };
  });
}

function policyForm(policy) {
  const inputs = Object.keys(POLICY).map((name) => {
    const shown = policy[name];
    const isSwitch = typeof shown === "boolean";
    const input = isSwitch
      ? html("input", { type: "checkbox", checked: shown })
      : fraction(shown, name !== "block_threshold");
    return {
      name,
      shown,
      input,
      labelled: (isSwitch ? tick : field)(POLICY[name][0], input, POLICY[name][1]),
    };
  });
  const submit = html("button", { class: "primary" }, "Change the policy…");
  return form(
    () => proposePolicy(inputs),
    inputs.map((each) => each.labelled),
    row(submit),
  );
}

function proposePrior(from, to, request) {
  propose("Change the prior", [], async () => {
    if (!(to > 0 && to < 1)) throw new Error("The prior must be above 0 and below 1.");
    const shift = logOdds(to) - logOdds(from);
    return {
      body: [
        paragraph(
          `From ${rounded(from)} to ${rounded(to)}: every message’s log odds move by ${signed(shift)}.`,
        ),
        shift > 0 && notice("warning", "A higher prior flags more good mail."),
      ],
      label: "Apply",
      run: async () => `The prior is ${rounded((await request()).spam_prior)}.`,
    };
  });
}

function priorForm({ spam_prior: prior, trained_prior: trained, overridden }) {
  const input = fraction(overridden ? prior : rounded(prior), true);
  const set = (spam_prior) => proposePrior(prior, spam_prior, () => send("PUT", "prior", { spam_prior }));
  const reset = () => proposePrior(prior, trained, () => send("DELETE", "prior"));
  const source = overridden
    ? `Set by an operator; the model’s own is ${rounded(trained)}.`
    : "This is the model’s own.";
  return form(
    () => set(valueOf(input)),
    field("Spam prior", input, `The chance that a message is spam before any of it is read. ${source}`),
    row(
      html("button", { class: "primary" }, "Set the prior…"),
      overridden && button("Use the model’s own…", reset),
    ),
  );
}

export async function settingsPage() {
  const [policy, prior] = await Promise.all([get("admin/policy"), get("prior")]);
  return [heading("Settings"), columns(card("Policy", policyForm(policy)), card("Prior", priorForm(prior)))];
}
