// The policy and the prior. Both belong to the site, and outlast switches and rollbacks.

import { get } from "./api.js";
import { card, columns, heading, html } from "./dom.js";
import { kept } from "./kept.js";
import { policyForm } from "./policy_form.js";
import { priorForm } from "./prior_form.js";

function build() {
  const [policy, prior] = [policyForm(), priorForm()];
  const cards = columns(card("Policy", policy.element), html("div", {}, card("Prior", prior.element)));
  return { policy, prior, page: html("div", { class: "stack" }, heading("Settings"), cards) };
}

export async function settingsPage({ status }) {
  const { policy, prior, page } = kept("settings", build);
  await Promise.all([status.then(policy.follow), get("prior").then(prior.follow)]);
  return page;
}
