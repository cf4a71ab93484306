// Who reported how much, who stands out, and whose reports are held.

import { get } from "./api.js";
import { button, card, empty, field, heading, hint, html, notice, row, show, strong, table } from "./dom.js";
import { count, counted, reporterName, time } from "./format.js";
import { period, periodPicker, periodStart } from "./period.js";
import { bar } from "./plots.js";
import { proposeAccept, proposeRevoke } from "./report_actions.js";

const MOST_LOADED = 1000;
const MOST_SHOWN = 50;
// A flood is near a day's default cap, and many times what the typical reporter sent.
const FLOOD_REPORTS = 200;
const FLOOD_TIMES_TYPICAL = 10;
const MOST_FLOODS = 3;

export async function loadReporters() {
  const { reporters } = await get("admin/reporters", { since: periodStart(), limit: MOST_LOADED });
  return reporters
    .map((each) => ({ ...each, unrevoked: each.reports - each.revoked }))
    .sort((one, other) => other.unrevoked - one.unrevoked);
}

const actionFor = (text, { reporter }, act, attributes) =>
  button(`${text}…`, act, { "aria-label": `${text}: ${reporter || "unnamed reporters"}`, ...attributes });

const revokeInPeriod = (each) => () => proposeRevoke({ reporter: each.reporter }, periodStart());

export function floodNotices(reporters) {
  return reporters.slice(0, MOST_FLOODS).map((each) => {
    const others = reporters.filter((other) => other !== each);
    const typical = others[Math.floor(others.length / 2)]?.unrevoked;
    // The unnamed are many people, and a lone reporter has no peers: only held reports single them out.
    const hasPeers = each.reporter !== "" && typical !== undefined;
    const standsOut = hasPeers ? each.unrevoked >= FLOOD_TIMES_TYPICAL * typical : each.held > 0;
    if (each.unrevoked < FLOOD_REPORTS || !standsOut) return null;
    const words = [
      strong(reporterName(each.reporter), ` sent ${counted(each.reports, "report")}`),
      ` in the last ${period.name}, ${count(each.spam)} of them as spam.`,
      each.revoked > 0 && ` ${count(each.revoked)} are revoked.`,
      hasPeers && ` The typical reporter sent ${count(typical)}.`,
    ];
    return notice(
      "danger",
      words,
      actionFor("Review and revoke", each, revokeInPeriod(each), { class: "danger" }),
    );
  });
}

const NAME = ["Reporter", (each) => reporterName(each.reporter), "lead"];
const LATEST = ["Latest", (each) => time(each.last_at)];
const figure = (title, name) => [title, (each) => count(each[name]), "number"];

export function reporterTable(reporters) {
  if (!reporters.length) return empty(`Nobody reported a message in the last ${period.name}.`);
  const most = Math.max(...reporters.map((each) => each.unrevoked), 1);
  const volume = (each) =>
    bar(
      [
        ["taught", each.unrevoked - each.held],
        ["held", each.held],
      ],
      most,
    );
  return table(reporters, [
    NAME,
    ["Taught · held", volume, "graphic"],
    figure("As spam", "spam"),
    figure("As good", "ham"),
    figure("Held", "held"),
    figure("Revoked", "revoked"),
    LATEST,
    [
      "Action",
      (each) => actionFor("Revoke", each, revokeInPeriod(each), { disabled: !each.unrevoked }),
      "actions",
    ],
  ]);
}

function heldCard(waiting) {
  if (!waiting.length) return card("Held reports", empty("No report is held."));
  const actions = (each) =>
    row(
      actionFor("Accept", each, () => proposeAccept({ reporter: each.reporter })),
      actionFor("Discard", each, () => proposeRevoke({ reporter: each.reporter, status: "held" })),
    );
  return card(
    "Held reports",
    hint("Sent past the daily cap or while learning was off, at any time. The model has not learned them."),
    table(waiting.slice(0, MOST_SHOWN), [
      NAME,
      figure("As spam", "spam"),
      figure("As good", "ham"),
      ["First", (each) => time(each.first_at)],
      LATEST,
      ["Action", actions, "actions"],
    ]),
    waiting.length > MOST_SHOWN && hint(`These are the ${MOST_SHOWN} reporters with the most.`),
    waiting.length > 1 && row(button("Accept everyone’s…", () => proposeAccept({}))),
  );
}

function searchable(reporters) {
  const listed = html("div", { class: "stack" });
  const search = html("input", { type: "search", autocapitalize: "none", oninput: list });
  function list() {
    const wanted = search.value.trim().toLowerCase();
    const found = reporters.filter((each) => each.reporter.toLowerCase().includes(wanted));
    show(
      listed,
      wanted && !found.length
        ? empty("No reporter’s name holds that.")
        : reporterTable(found.slice(0, MOST_SHOWN)),
      found.length > MOST_SHOWN && hint(`These are the busiest ${MOST_SHOWN}. Type a name to find another.`),
      reporters.length === MOST_LOADED && hint(`Only the busiest ${count(MOST_LOADED)} are searched.`),
    );
  }
  list();
  return [reporters.length > 0 && field("Find a reporter", search), listed];
}

export async function reportersPage({ redraw }) {
  const [reporters, held] = await Promise.all([loadReporters(), get("admin/reporters", { status: "held" })]);
  return [
    heading(
      "Reporters",
      button("Revoke by time…", () => proposeRevoke({})),
      periodPicker(redraw),
    ),
    floodNotices(reporters),
    heldCard(held.reporters),
    card(`Reports of the last ${period.name}`, searchable(reporters)),
  ];
}
