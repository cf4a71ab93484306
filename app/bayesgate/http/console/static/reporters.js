// Who reported how much, who stands out, and whose reports are held.

import { get } from "./api.js";
import {
  button,
  card,
  empty,
  field,
  heading,
  hint,
  html,
  link,
  notice,
  paragraph,
  row,
  show,
  strong,
  table,
  textBox,
} from "./dom.js";
import { SELF, count, counted, reporterName, time } from "./format.js";
import { kept, slot } from "./kept.js";
import { period, periodPicker, periodStart } from "./period.js";
import { bar } from "./plots.js";
import { actionFor, proposeAccept, proposeRevoke, revokeButton } from "./report_actions.js";
import { reporterLink } from "./report_columns.js";

const MOST_LOADED = 1000;
const MOST_SHOWN = 50;
const MOST_FLOODS = 3;

export async function loadReporters() {
  const { reporters, standing_out } = await get("admin/reporters", {
    since: periodStart(),
    limit: MOST_LOADED,
  });
  const all = reporters
    .map((each) => ({ ...each, unrevoked: each.reports - each.revoked }))
    .sort((one, other) => other.unrevoked - one.unrevoked);
  return {
    people: all.filter((each) => each.reporter !== SELF),
    self: all.find((each) => each.reporter === SELF),
    standingOut: standing_out,
    isCut: all.length === MOST_LOADED,
  };
}

const revokeInPeriod = ({ reporter, unrevoked }) =>
  revokeButton({ reporter }, periodStart(), { disabled: !unrevoked });

export function floodNotices({ standingOut }) {
  return standingOut.slice(0, MOST_FLOODS).map(({ reporter, label, ...figures }) => {
    const [reports, typical] = [figures[label], figures[`typical_${label}`]];
    const did = (messages) => (label === "spam" ? `junked ${messages}` : `reported ${messages} as good`);
    const words = [
      strong(reporterName(reporter), ` ${did(counted(reports, "message"))}`),
      ` in the last ${period.name}.`,
      typical !== null && ` The typical reporter ${did(count(typical))}.`,
    ];
    const review = () => proposeRevoke({ reporter }, periodStart());
    return notice("danger", words, actionFor("Review and revoke", { reporter }, review, { class: "danger" }));
  });
}

const NAME = ["Reporter", (each) => reporterLink(each.reporter), "lead"];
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
    ["Action", revokeInPeriod, "actions"],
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

function selfCard(self, { policy }) {
  const learned = self && [
    paragraph(
      [`In the last ${period.name}, `, reporterLink(SELF)],
      ` learned ${counted(self.ham, "good message")} and ${count(self.spam)} spam.`,
      self.revoked > 0 && ` Revoked since: ${count(self.revoked)}.`,
    ),
    row(revokeInPeriod(self)),
  ];
  return card(
    "Self-learning",
    policy.self_learning
      ? hint("The service learns a sample of the deliveries that it is sure of.")
      : notice("warning", strong("Self-learning is off."), link("settings", "Open settings")),
    learned ?? empty(`The service learned nothing by itself in the last ${period.name}.`),
  );
}

function searchable({ people, isCut }) {
  const listed = html("div", { class: "stack" });
  const search = kept("reporter search", () => textBox({ type: "search" }));
  function list() {
    const wanted = search.value.trim().toLowerCase();
    const found = people.filter((each) => each.reporter.toLowerCase().includes(wanted));
    show(
      listed,
      wanted && !found.length
        ? empty("No reporter’s name holds that.")
        : reporterTable(found.slice(0, MOST_SHOWN)),
      found.length > MOST_SHOWN && hint(`These are the busiest ${MOST_SHOWN}. Type a name to find another.`),
      isCut && hint(`Only the busiest ${count(MOST_LOADED)} are searched.`),
    );
  }
  list();
  return [html("div", { oninput: list }, field("Find a reporter", slot(search))), listed];
}

export async function reportersPage({ status, redraw }) {
  const [reporters, held, site] = await Promise.all([
    loadReporters(),
    get("admin/reporters", { status: "held" }),
    status,
  ]);
  return [
    heading(
      "Reporters",
      button("Revoke by time…", () => proposeRevoke({})),
      periodPicker(redraw),
    ),
    floodNotices(reporters),
    heldCard(held.reporters),
    selfCard(reporters.self, site),
    card(`Reports of the last ${period.name}`, searchable(reporters)),
  ];
}
