// The first page: what needs attention, then the traffic and who reported on it.

import { get } from "./api.js";
import { card, heading, problem } from "./dom.js";
import { period, periodPicker } from "./period.js";
import { floodNotices, loadReporters, reporterTable } from "./reporters.js";
import { statusNotices, thresholdsInUse } from "./status.js";
import { trafficCards } from "./traffic.js";

const BUSIEST = 5;

export async function overviewPage({ status, redraw }) {
  const reporters = loadReporters();
  // Each part fails alone: with the database away, the status still shows.
  const parts = await Promise.all([
    reporters.then(floodNotices, () => null),
    status.then((found) => [statusNotices(found), card("Threshold", thresholdsInUse(found))], problem),
    get("admin/stats", { hours: period.hours })
      .then((stats) => trafficCards(stats, period))
      .catch((error) => card("Traffic", problem(error))),
    reporters
      .then(({ people }) => reporterTable(people.slice(0, BUSIEST)), problem)
      .then((listed) => card("Busiest reporters", listed)),
  ]);
  return [heading("Overview", periodPicker(redraw)), parts];
}
