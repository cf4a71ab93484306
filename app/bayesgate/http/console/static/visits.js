// Each entry of the browser's history is a visit. It remembers the place on its page, for the way back.

import { html } from "./dom.js";
import { kept } from "./kept.js";
import { randomId } from "./format.js";

const newestVisits = () => kept("newest visit of each list", () => new Map());

/** A page keeps on it whatever must be there again when the operator comes back. */
export function currentVisit() {
  if (history.state === null) history.replaceState(randomId(), "");
  return kept(`visit ${history.state}`, () => ({ id: history.state, address: location.hash }));
}

export function goTo(address, visitId = null) {
  history.pushState(visitId, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
}

export const noteListVisit = (page, visit) => newestVisits().set(page, visit);

/** A page's list, with the search that it last had. */
export const listAddress = (page) => newestVisits().get(page)?.address || `#${page}`;

/** Handles a click on a link in this tab. With no `visitId`, even the address that is shown is visited anew. */
export function followLink(event, visitId) {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  goTo(event.currentTarget.hash, visitId);
}

/** Leads to a page's list, as it was left. */
export function backLink(page, text) {
  const onclick = (event) => followLink(event, newestVisits().get(page)?.id);
  return html("a", { href: listAddress(page), onclick }, text);
}
