// Which page an address names: `#deliveries` is a list, and `#deliveries?id=7` one of its items.

import { deliveriesPage } from "./deliveries.js";
import { deliveryPage } from "./delivery.js";
import { explainPage } from "./explain.js";
import { historyPage } from "./history.js";
import { overviewPage } from "./overview.js";
import { reportersPage } from "./reporters.js";
import { reportsPage } from "./reports.js";
import { rulePage, rulesPage } from "./rules.js";
import { settingsPage } from "./settings.js";
import { versionsPage } from "./versions.js";

// A list that redrew itself would move under the pointer, so only two pages are refreshed.
const TABS = new Map([
  ["#overview", { page: overviewPage, isRefreshed: true }],
  ["#deliveries", { page: deliveriesPage, key: "id", itemPage: deliveryPage }],
  ["#rules", { page: rulesPage, key: "id", itemPage: rulePage }],
  ["#reporters", { page: reportersPage, key: "reporter", itemPage: reportsPage }],
  ["#versions", { page: versionsPage }],
  ["#explain", { page: explainPage }],
  ["#settings", { page: settingsPage, isRefreshed: true }],
  ["#history", { page: historyPage }],
]);

export function currentPage() {
  const [named, query] = location.hash.split("?");
  const tab = TABS.has(named) ? named : "#overview";
  const [{ page, key, itemPage, isRefreshed }, which] = [TABS.get(tab), new URLSearchParams(query)];
  return { tab, isRefreshed, load: key && which.has(key) ? () => itemPage(Object.fromEntries(which)) : page };
}
