// What each version did with the mail of a period: totals, rates over time, and scores.

import { card, columns, empty, hint, html, row, table } from "./dom.js";
import { HOUR, count, percent, sum } from "./format.js";
import { ratePlot, scorePlot } from "./plots.js";

const COLOURS = 6;
// More bars than this in one bin are too thin to read on a phone.
const MOST_HISTOGRAMS = 4;

const RATES = [
  ["Flagged", "flagged", "Share of mail flagged or blocked, acted on or not."],
  ["False positives", "false_positives", "Good mail reported as wrongly flagged, per message scored."],
  ["Missed spam", "false_negatives", "Spam reported as missed, per message scored."],
];

const IF_ANY = [
  ["Blocked", "blocked"],
  ["Not acted on", "not_acted_on"],
];

const key = ({ version, colour }) => html("span", { class: `key ${colour}` }, version);

function pointsOf(hours, name, { start, step }) {
  const points = new Map();
  for (const hour of hours) {
    const from = start + step * Math.floor((Date.parse(hour.hour) - start) / step);
    const { part, whole } = points.get(from) ?? { part: 0, whole: 0 };
    points.set(from, { from, part: part + hour[name], whole: whole + hour.scored });
  }
  return [...points.values()].filter((point) => point.whole > 0);
}

function totals(versions) {
  const share = (name) => (version) => [
    count(version[name]),
    html("small", {}, percent(version.scored ? version[name] / version.scored : null)),
  ];
  const column = ([title, name]) => [title, share(name), "number"];
  return table(versions, [
    ["Version", key, "lead"],
    ["Scored", (version) => count(version.scored), "number"],
    ...RATES.map(column),
    ...IF_ANY.filter(([, name]) => versions.some((version) => version[name])).map(column),
    ["Reports", (version) => count(version.reports), "number"],
  ]);
}

export function trafficCards(stats, period) {
  const versions = stats.versions.map((each, index) => ({ ...each, colour: `colour-${index % COLOURS}` }));
  const scoring = versions.filter((version) => version.scored > 0);
  if (!scoring.length) return card("Traffic", empty(`No mail was scored in the last ${period.name}.`));
  const start = Date.parse(stats.since);
  const axis = { start, end: start + period.hours * HOUR, step: period.hoursPerPoint * HOUR };
  const figure = (title, meaning, shown, plot) => card(title, hint(meaning), plot, row(shown.map(key)));
  const rates = RATES.map(([title, name, meaning]) => {
    const series = scoring.map((each) => {
      const hours = stats.hours.filter((hour) => hour.version === each.version);
      return { ...each, points: pointsOf(hours, name, axis) };
    });
    return figure(title, meaning, scoring, ratePlot(`${title} over time, by version`, series, axis));
  });
  const lastHour = (each) => stats.hours.findLastIndex((hour) => hour.version === each.version);
  const histograms = scoring
    .filter((each) => sum(each.margin_histogram) > 0)
    .toSorted((one, other) => lastHour(one) - lastHour(other))
    .slice(-MOST_HISTOGRAMS)
    .map((each) => ({ ...each, counts: each.margin_histogram }));
  const scores = scorePlot("Scores by version", histograms, stats.margin_bounds);
  const meaning = "Share of mail that its score decided, by log odds from the threshold.";
  return [
    columns(rates, figure("Scores", meaning, histograms, scores)),
    card("Totals by version", totals(versions)),
  ];
}
