// Set the prior, or return to the model's own. The field follows the service until it is edited.

import { get, send } from "./api.js";
import { propose } from "./dialog.js";
import { button, field, form, fractionBox, html, notice, paragraph, row, show } from "./dom.js";
import { effectOnMail, isDangerous, warningNotices } from "./effects.js";
import { probability, signed } from "./format.js";

const logOdds = (chance) => Math.log(chance / (1 - chance));
const shortened = (prior) => Number(probability(prior, 0, 1));
const priorOf = ({ spam_prior, overridden }) => (overridden ? spam_prior : shortened(spam_prior));

export function priorForm() {
  const input = fractionBox({ required: true });
  const source = html("span", {});
  const reset = button("Use the model’s own…", () => proposePrior(null));
  let shown = null;

  function follow(prior, isApplied = false) {
    const isEdited = shown !== null && Number(input.value) !== shown;
    if (isApplied || (!isEdited && shown !== priorOf(prior))) input.value = priorOf(prior);
    shown = priorOf(prior);
    reset.hidden = !prior.overridden;
    show(
      source,
      prior.overridden
        ? `Set by an operator; the model’s own is ${shortened(prior.trained_prior)}.`
        : "This is the model’s own.",
    );
  }

  /** Null stands for the model's own. */
  function proposePrior(spam_prior) {
    propose("Change the prior", [], async () => {
      const now = await get("prior");
      const to = spam_prior ?? now.trained_prior;
      if (!(to > 0 && to < 1)) throw new Error("The prior must be above 0 and below 1.");
      const shift = logOdds(to) - logOdds(now.spam_prior);
      const change = (dry_run) =>
        spam_prior === null
          ? send("DELETE", `prior?dry_run=${dry_run}`)
          : send("PUT", "prior", { spam_prior, dry_run });
      const trial = await change(true);
      return {
        body: [
          paragraph(
            `From ${priorOf(now)} to ${spam_prior ?? shortened(to)}: every message’s log odds move by ${signed(shift)}.`,
          ),
          warningNotices(trial),
          shift > 0 && !isDangerous(trial) && notice("warning", "A higher prior flags more good mail."),
          effectOnMail(trial),
        ],
        label: "Apply",
        danger: isDangerous(trial),
        run: async () => {
          follow(await change(false), true);
          return { words: `The prior is ${shown}.` };
        },
      };
    });
  }

  const element = form(
    () => proposePrior(Number(input.value)),
    field("Spam prior", input, ["The chance that a message is spam before any of it is read. ", source]),
    row(html("button", { class: "primary" }, "Set the prior…"), reset),
  );
  return { element, follow };
}
