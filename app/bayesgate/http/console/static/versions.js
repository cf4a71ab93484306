// The stored versions: where each came from, what it holds, and how two differ.

import { get } from "./api.js";
import { inspect } from "./dialog.js";
import {
  button,
  card,
  chip,
  empty,
  field,
  form,
  heading,
  hint,
  html,
  menu,
  row,
  strong,
  table,
} from "./dom.js";
import { count, quoted, time } from "./format.js";
import { weightTable } from "./tokens.js";
import { proposeActivation, proposeRollback, proposeSave } from "./version_actions.js";

const LIVE = "live";
const TOKENS_SHOWN = 10;

const KINDS = {
  starter: "The starter table",
  empty: "An empty table",
  trained: "Trained",
  imported: "Imported",
  saved: "Saved",
  left: "Kept at a switch",
  checkpoint: "Checkpoint",
};

function origin({ kind, parent, provenance }) {
  // An imported table's provenance may hold anything.
  const sources = !parent && Array.isArray(provenance.sources) && provenance.sources;
  return [
    KINDS[kind] ?? kind,
    parent && ` from ${parent}`,
    sources &&
      html("small", { class: "sources" }, quoted(sources.filter((s) => typeof s === "string").join(", "))),
  ];
}

function showDetails(version) {
  inspect(`Version ${version}`, async () => {
    const found = await get(`admin/models/${version}`, { top: TOKENS_SHOWN });
    const tokens = [...found.strongest_tokens.spam, ...found.strongest_tokens.ham.toReversed()];
    const { provenance, settings, checksum } = found;
    return [
      html("h3", {}, "Strongest tokens"),
      tokens.length ? weightTable(tokens, "Weight", (each) => each.weight) : empty("The table is empty."),
      html("h3", {}, "Provenance and settings"),
      html("pre", {}, JSON.stringify({ provenance, settings, checksum }, null, 2)),
    ];
  });
}

function showComparison(before, after) {
  const name = (version) => (version === LIVE ? "the live model" : version);
  inspect(`From ${name(before)} to ${name(after)}`, async () => {
    const { tokens } = await get(`admin/models/${before}/compare/${after}`, { top: 2 * TOKENS_SHOWN });
    if (!tokens.length) return empty("Every token weighs the same in both.");
    const figures = [
      ["Before", (each) => each.before],
      ["After", (each) => each.after],
    ];
    return [
      hint("The tokens that moved most."),
      weightTable(tokens, "Change", (t) => t.after - t.before, figures),
    ];
  });
}

function comparison(versions, live) {
  const choices = [[LIVE, "Live, with reports"], ...versions.map(({ version }) => [version, version])];
  const [before, after] = [menu(choices, live), menu(choices, LIVE)];
  return form(
    () => showComparison(before.value, after.value),
    row(field("From", before), field("To", after), html("button", {}, "Compare")),
  );
}

export async function versionsPage() {
  const listing = await get("admin/models");
  const versions = listing.versions.toReversed();
  const actions = ({ version }) =>
    row(
      button("Details", () => showDetails(version), { "aria-label": `Details of ${version}` }),
      button("Activate…", () => proposeActivation(version), { "aria-label": `Activate ${version}` }),
    );
  const listed = (some) =>
    table(some, [
      ["Version", ({ version, live }) => [strong(version), " ", live && chip("good", "live")], "lead"],
      ["Origin", origin, "wide"],
      ["Made", (each) => time(each.created_at)],
      ["Scheme", (each) => each.scheme],
      ["Tokens", (each) => count(each.tokens), "number"],
      ["Action", actions, "actions"],
    ]);
  const checkpoints = versions.filter((each) => each.kind === "checkpoint" && !each.live);
  return [
    heading(
      "Versions",
      button("Save the live model…", proposeSave),
      button("Roll back…", proposeRollback, { class: "primary" }),
    ),
    card(
      "Stored versions",
      hint(`The live model is ${listing.model_version} and the reports that it has learned since.`),
      listed(versions.filter((each) => !checkpoints.includes(each))),
    ),
    card("Compare", hint("See which words changed sides."), comparison(versions, listing.model_version)),
    checkpoints.length > 0 &&
      card("Checkpoints", hint("Saved and pruned automatically."), listed(checkpoints)),
  ];
}
