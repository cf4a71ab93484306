// How a report reads in a table.

import { html, link, under } from "./dom.js";
import { labelName, quoted, reporterName, subjectOf, time } from "./format.js";

export const reporterLink = (reporter) => link("reporters", reporterName(reporter), { reporter });

function messageOf(report) {
  const { delivery, sender, subject } = report;
  const name =
    subject === null ? html("em", {}, delivery ? "A delivery" : "No longer kept") : subjectOf(report);
  return [delivery ? link("deliveries", name, { id: delivery }) : name, sender && under(quoted(sender))];
}

/** Whether the live model holds the report, or will once it is accepted. */
export const isStanding = ({ status }) => !["revoked", "forgotten", "dropped"].includes(status);

const statusOf = ({ status }) => [status, status === "dropped" && under("by a switch of version")];

export const REPORT = {
  message: ["Message", messageOf, "lead"],
  reporter: ["Reporter", (each) => reporterLink(each.reporter), "lead"],
  label: ["As", ({ label }) => labelName(label)],
  when: ["When", ({ at }) => time(at)],
  status: ["Status", statusOf],
};
