// "This is spam" and "Not spam": the operator's own reports, each made at once and with an Undo.

import { send } from "./api.js";
import { button, html, prose, row, show } from "./dom.js";
import { count, counted, labelName, probability } from "./format.js";
import { actButton, announce } from "./outcome.js";

export const LABELS = [
  ["spam", "This is spam"],
  ["ham", "Not spam"],
];

async function forget(receipts) {
  for (const [done, { id }] of receipts.entries())
    await send("DELETE", `feedback/${id}`).catch((error) => {
      throw new Error(`Took back ${done} of ${counted(receipts.length, "report")}: ${error.message}`);
    });
  return `Took back ${counted(receipts.length, "report")}.`;
}

/** Each of `answers` is a receipt, or has an `error`. `afterUndo` runs once the reports are taken back. */
export function announceReports(label, answers, afterUndo) {
  const refused = answers.filter((each) => each.error);
  const repeats = answers.filter((each) => each.status === "duplicate");
  // A repeat's id is that of the earlier report, which an Undo must leave.
  const made = answers.filter((each) => !refused.includes(each) && !repeats.includes(each));
  const held = made.find((each) => each.status === "held");
  const [before, after] = ["before", "after"].map((when) => made[0]?.[`spam_probability_${when}`]);
  const words = [
    made.length > 0 && `Reported ${counted(made.length, "message")} as ${labelName(label)}.`,
    made.length === 1 && !held && `Its score goes from ${probability(before)} to ${probability(after)}.`,
    held && `Nothing is learned yet: ${held.notice ?? "the report is held"}.`,
    repeats.length > 0 && `Already reported as ${labelName(label)}: ${count(repeats.length)}.`,
    refused.length > 0 && `Could not report ${count(refused.length)}: ${refused[0].error}.`,
  ];
  announce({
    words: prose(words.filter(Boolean).join(" ")),
    tone: made.length === answers.length && !held ? "good" : "warning",
    undo: made.length > 0 && (() => forget(made).finally(afterUndo)),
  });
}

const labelButtons = (report) => LABELS.map(([label, text]) => actButton(text, () => report(label)));

export const teachButtons = ({ id }) =>
  labelButtons(async (label) =>
    announceReports(label, [await send("POST", `admin/deliveries/${id}/report`, { label })]),
  );

/** A box for each delivery, and a bar that reports the ticked ones. Enter on a box leads to the bar. */
export function teachingList(visit) {
  const ticked = (visit.ticked ??= new Set());
  const boxes = new Map();
  const tally = html("small", {});

  async function report(label) {
    const { receipts } = await send("POST", "admin/deliveries/report", { ids: [...ticked], label });
    ticked.clear();
    announceReports(label, receipts);
  }

  const buttons = labelButtons(report);
  const all = button("Tick all", () => tick([...boxes.keys()], ticked.size === 0));

  function tick(ids, isTicked) {
    for (const id of ids) ticked[isTicked ? "add" : "delete"](id);
    for (const [id, box] of boxes) box.checked = ticked.has(id);
    for (const each of buttons) each.disabled = !ticked.size;
    show(all, ticked.size ? "Untick all" : "Tick all");
    show(tally, `${count(ticked.size)} ticked`);
  }

  function boxFor({ id, subject }) {
    const box = html("input", {
      type: "checkbox",
      checked: ticked.has(id),
      "aria-label": `Tick ${subject} (${id})`,
      onchange: () => tick([id], box.checked),
      onkeyup: ({ key }) => key === "Enter" && all.focus(),
    });
    boxes.set(id, box);
    return box;
  }

  tick([]);
  return { column: ["", boxFor, "box"], bar: html("div", { class: "toolbar" }, row(all, buttons, tally)) };
}
