// One reporter's reports, each with the delivery that it is about.

import { button, card, heading, hint, html, link } from "./dom.js";
import { SELF, reporterName, time } from "./format.js";
import { pagedTable } from "./paging.js";
import { proposeReinstate, proposeRevoke } from "./report_actions.js";

export const reporterLink = (reporter) => link("reporters", reporterName(reporter), { reporter });

export const REPORT_COLUMNS = [
  ["As", ({ label }) => (label === "spam" ? "spam" : "good")],
  ["When", ({ at }) => time(at)],
  ["Status", ({ status }) => status],
];

const deliveryOf = ({ delivery }) =>
  delivery ? link("deliveries", "Open the delivery", { id: delivery }) : html("small", {}, "None was found");

export async function reportsPage({ query: { reporter }, visit }) {
  const listed = await pagedTable({
    visit,
    path: "admin/feedback",
    query: { reporter },
    field: "reports",
    columns: [
      ["Report", ({ id }) => id],
      ...REPORT_COLUMNS,
      ...(reporter === SELF ? [] : [["Delivery", deliveryOf]]),
    ],
    none: "There are none.",
  });
  return [
    heading(
      ["Reports from ", reporterName(reporter)],
      button("Revoke…", () => proposeRevoke({ reporter })),
      button("Reinstate…", () => proposeReinstate({ reporter })),
    ),
    card("Reports", hint("Newest first. A delivery can be opened until its record expires."), listed),
  ];
}
