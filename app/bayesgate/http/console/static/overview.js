// The first page: what needs attention, then the traffic and who reported on it.

import { get } from "./api.js";
import { card, heading, problem } from "./dom.js";
import { period, periodPicker } from "./period.js";
import { floodNotices, loadReporters, reporterTable } from "./reporters.js";
import { standingNotices } from "./standing.js";
import { trafficCards } from "./traffic.js";

const BUSIEST = 5;

export async function overviewPage({ standing, redraw }) {
  const reporters = loadReporters();
  const threshold = standing.then(({ policy }) => policy.threshold).catch(() => undefined);
  // Each part fails alone: with the database away, the standing still shows.
  const parts = await Promise.all([
    reporters.then(floodNotices, () => null),
    standing.then(standingNotices, problem),
    get("admin/stats", { hours: period.hours })
      .then(async (stats) => trafficCards(stats, period, await threshold))
      .catch((error) => card("Traffic", problem(error))),
    reporters
      .then((all) => reporterTable(all.slice(0, BUSIEST)), problem)
      .then((listed) => card("Busiest reporters", listed)),
  ]);
  return [heading("Overview", periodPicker(redraw)), parts];
}
