// Parts of a page that outlive a redraw or a visit to another page, so that what was typed stays.

import { html } from "./dom.js";

const parts = new Map();
const slots = new WeakMap();

/** `build` runs only the first time that `name` is asked for. */
export function kept(name, build) {
  if (!parts.has(name)) parts.set(name, build());
  return parts.get(name);
}

export const forgetKept = () => parts.clear();

/** Stands for a kept element until its page is shown, since a page that loads late is never shown. */
export function slot(element) {
  const placeholder = html("slot", {});
  slots.set(placeholder, element);
  return placeholder;
}

export function fillSlots(page) {
  for (const placeholder of page.querySelectorAll("slot")) placeholder.replaceWith(slots.get(placeholder));
}
