// One reporter's reports, each with the message that it is about.

import { button, card, heading, hint } from "./dom.js";
import { reporterName } from "./format.js";
import { pagedTable } from "./paging.js";
import { proposeReinstate, proposeRevoke, revokeOneColumn } from "./report_actions.js";
import { REPORT } from "./report_columns.js";

export async function reportsPage({ query: { reporter }, visit }) {
  const listed = await pagedTable({
    visit,
    path: "admin/feedback",
    query: { reporter },
    field: "reports",
    columns: [REPORT.message, REPORT.label, REPORT.when, REPORT.status, revokeOneColumn],
    none: "There are none.",
    isPinned: true,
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
