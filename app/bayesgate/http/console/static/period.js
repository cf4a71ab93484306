// The stretch of time that the overview and the list of reporters cover.

import { button, html } from "./dom.js";
import { HOUR } from "./format.js";

const PERIODS = [
  { name: "24 hours", hours: 24, hoursPerPoint: 1 },
  { name: "7 days", hours: 7 * 24, hoursPerPoint: 4 },
  { name: "30 days", hours: 30 * 24, hoursPerPoint: 24 },
  { name: "90 days", hours: 90 * 24, hoursPerPoint: 48 },
];

// A week, so that Friday is in view on Monday.
export let period = PERIODS[1];

export const periodStart = () => new Date(Date.now() - period.hours * HOUR).toISOString();

export function periodPicker(redraw) {
  const choice = (each) =>
    button(each.name, () => ((period = each), redraw()), { "aria-pressed": String(each === period) });
  return html("div", { class: "segments", role: "group", "aria-label": "Period" }, PERIODS.map(choice));
}
