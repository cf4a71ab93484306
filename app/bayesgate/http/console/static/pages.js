// Which page an address names: `#deliveries?sender=x` is a list, and `#deliveries?id=7` one of its items.

import { correspondentsPage } from "./correspondents.js";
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
const PAGES = new Map([
  ["overview", { load: overviewPage, isRefreshed: true }],
  ["deliveries", { load: deliveriesPage, key: "id", loadItem: deliveryPage }],
  ["rules", { load: rulesPage, key: "id", loadItem: rulePage }],
  ["correspondents", { load: correspondentsPage, tab: "rules" }],
  ["reporters", { load: reportersPage, key: "reporter", loadItem: reportsPage }],
  ["versions", { load: versionsPage }],
  ["explain", { load: explainPage }],
  ["settings", { load: settingsPage, isRefreshed: true }],
  ["history", { load: historyPage }],
]);

export function currentPage() {
  const [, named, asked] = /^#?([^?]*)(.*)/.exec(location.hash);
  const name = PAGES.has(named) ? named : "overview";
  const { load, key, loadItem, isRefreshed, tab = name } = PAGES.get(name);
  const query = Object.fromEntries(new URLSearchParams(asked));
  const isItem = Boolean(key) && key in query;
  return { name, tab, query, isItem, isRefreshed, load: isItem ? loadItem : load };
}
