// Each setting of the policy: its name, how its value reads, and the control that edits it.

import { field, fractionBox, html, menu, tick } from "./dom.js";
import { percent } from "./format.js";

const fraction = (attributes) => (title, help) => {
  const input = fractionBox(attributes);
  return {
    element: field(title, input, help),
    read: () => (input.value ? Number(input.value) : null),
    write: (value) => (input.value = value ?? ""),
  };
};

function onOrOff(title, help) {
  const input = html("input", { type: "checkbox" });
  return {
    element: tick(title, input, help),
    read: () => input.checked,
    write: (value) => (input.checked = value),
  };
}

function blocking(title, help) {
  const how = menu([
    ["off", "Off"],
    ["auto", "Automatic (recommended, if you block)"],
    ["fixed", "From a fixed threshold"],
  ]);
  const number = fractionBox({ required: true });
  const fixed = field(title, number);
  const reveal = () => (fixed.hidden = number.disabled = how.value !== "fixed");
  how.addEventListener("change", reveal);
  return {
    element: [field("Blocking", how, help), fixed],
    read: () => ({ off: null, auto: "auto", fixed: number.value ? Number(number.value) : "" })[how.value],
    write(value) {
      [how.value, number.value] = typeof value === "number" ? ["fixed", value] : [value ?? "off", ""];
      reveal();
    },
  };
}

export const POLICY = {
  false_positive_budget: {
    title: "False positive budget",
    help: "The share of good mail that may be flagged: 0.001 is one in a thousand. It sets the automatic thresholds.",
    control: fraction({ required: true }),
    spell: percent,
  },
  threshold: {
    title: "Flag threshold",
    help: "Leave it empty to have it set from the site’s good mail. A number is used as given, whatever the budget.",
    control: fraction({ placeholder: "Automatic" }),
    spell: (value) => value ?? "automatic",
  },
  block_threshold: {
    title: "Block threshold",
    help: "Blocked mail is refused. Automatic keeps clear of every score that the site’s good mail is known to have had.",
    control: blocking,
    spell: (value) => (value === "auto" ? "automatic" : (value ?? "off")),
  },
  decay: {
    title: "Decay",
    help: "Each report first multiplies all earlier counts by this. 1 forgets nothing.",
    control: fraction({ required: true }),
    spell: String,
  },
  shadow: { title: "Shadow mode", help: "Score and log all mail, but accept it whatever its score." },
  learning: { title: "Learning", help: "While this is off, reports are held for you to accept or revoke." },
  self_learning: {
    title: "Self-learning",
    help: "Learn a sample of the deliveries that the model is sure of. It keeps good mail out of Junk as your mail changes. While this is off, previews have no recent mail, and deliveries cannot be reported from the log.",
  },
};

export function controlFor(name) {
  const { control = onOrOff, title, help } = POLICY[name];
  return control(title, help);
}

export const policyValue = (name, value) => `${POLICY[name].spell?.(value) ?? (value ? "on" : "off")}`;

export const changeWords = (names, from, to) =>
  names
    .map((name) => `${POLICY[name].title}: ${policyValue(name, from[name])} → ${policyValue(name, to[name])}`)
    .join("; ");

/** The service names a setting as the API does. */
export const withTitles = (message) =>
  message.replace(/\b\w*(threshold|budget|decay)\b/g, (name, _, place) => {
    const title = POLICY[name]?.title ?? name;
    return place ? title.toLowerCase() : title;
  });
