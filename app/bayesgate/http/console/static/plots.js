// Inline SVG, placed in percentages so that a plot fits any width and its text keeps its size.

import { html, svg } from "./dom.js";
import { HOUR, clock, count, date, dayAndClock, midnight, percent, sum } from "./format.js";

const MOST_TICKS = 5;

const across = (share) => `${100 * share}%`;
const up = (share) => `${100 * (1 - share)}%`;

/** The least round number at or above the highest share, such that its half is round as well. */
function ceiling(shares) {
  const highest = Math.max(...shares, 0) || 0.01;
  const magnitude = 10 ** Math.floor(Math.log10(highest));
  return [1, 2, 3, 4, 6, 8, 10].map((step) => step * magnitude).find((top) => top >= highest * (1 - 1e-9));
}

function frame(description, top, ticks, marks) {
  const levels = [0, 0.5, 1].map((share) => [
    svg("line", { class: "grid", x1: 0, x2: "100%", y1: up(share), y2: up(share) }),
    svg("text", { x: -8, y: up(share), dy: 4, "text-anchor": "end" }, percent(share * top)),
  ]);
  const labels = ticks.map(([share, text]) => [
    svg("line", { class: "grid", x1: across(share), x2: across(share), y1: "100%", y2: "103%" }),
    svg("text", { x: across(share), y: "100%", dy: 19, "text-anchor": "middle" }, text),
  ]);
  return html(
    "div",
    { class: "plot" },
    svg("svg", { role: "img", "aria-label": description }, levels, labels, marks),
  );
}

function timeTicks(start, end) {
  const isShort = end - start <= 24 * HOUR;
  const after = (moment) => (isShort ? moment + HOUR : midnight(moment, 1));
  const moments = [];
  for (let moment = after(start); moment < end; moment = after(moment)) moments.push(moment);
  const every = Math.ceil(moments.length / MOST_TICKS);
  return moments
    .filter((_, index) => index % every === 0)
    .map((moment) => [(moment - start) / (end - start), isShort ? clock(moment) : date(moment)]);
}

/** Each series is `{ version, colour, points }`, and each point `{ from, part, whole }`, `step` long. */
export function ratePlot(description, series, { start, end, step }) {
  const rate = (point) => point.part / point.whole;
  const top = ceiling(series.flatMap(({ points }) => points.map(rate)));
  const x = (point) => across((point.from + step / 2 - start) / (end - start));
  const y = (point) => up(rate(point) / top);
  const marks = series.map(({ version, colour, points }) => {
    const drawn = points.map((point, index) => {
      const before = points[index - 1];
      const figures = `${percent(rate(point))}, ${count(point.part)} of ${count(point.whole)}`;
      const title = svg("title", {}, `${version}, from ${dayAndClock(point.from)}: ${figures}`);
      return [
        before?.from === point.from - step &&
          svg("line", { x1: x(before), y1: y(before), x2: x(point), y2: y(point) }),
        svg("circle", { cx: x(point), cy: y(point), r: 2.25 }, title),
      ];
    });
    return svg("g", { class: `series ${colour}` }, drawn);
  });
  return frame(description, top, timeTicks(start, end), marks);
}

const margin = (bound) => (bound > 0 ? `+${bound}` : `${bound}`.replace("-", "−"));

function binName(bounds, index) {
  if (index === 0) return `below ${margin(bounds[0])}`;
  return index < bounds.length
    ? `${margin(bounds[index - 1])} to ${margin(bounds[index])}`
    : `from ${margin(bounds.at(-1))}`;
}

/** Each series is `{ version, colour, counts }`. Its bins are cut at `bounds`, of which 0 is the threshold. */
export function scorePlot(description, series, bounds) {
  const [bin, threshold] = [1 / (bounds.length + 1), across((bounds.indexOf(0) + 1) / (bounds.length + 1))];
  const top = ceiling(series.map(({ counts }) => Math.max(...counts) / sum(counts)));
  const bars = series.map(({ version, colour, counts }, place) => {
    const total = sum(counts);
    const width = (0.8 * bin) / series.length;
    const drawn = counts.map((messages, index) => {
      const [left, height] = [(index + 0.1) * bin + place * width, messages / total / top];
      const title = svg(
        "title",
        {},
        `${version}, ${binName(bounds, index)}: ${count(messages)} of ${count(total)}`,
      );
      return svg(
        "rect",
        { x: across(left), y: up(height), width: across(width), height: across(height) },
        title,
      );
    });
    return svg("g", { class: `series ${colour}` }, drawn);
  });
  const marker = [
    svg("line", { class: "threshold", x1: threshold, x2: threshold, y1: -16, y2: "100%" }),
    svg("text", { x: threshold, dx: -6, y: -5, "text-anchor": "end" }, "accepted"),
    svg("text", { x: threshold, dx: 6, y: -5 }, "flagged"),
  ];
  const ticks = bounds
    .map((bound, index) => [(index + 1) * bin, margin(bound)])
    .filter((_, index) => index % 2 === 0);
  return frame(description, top, ticks, [bars, marker]);
}

/** A bar of `[className, amount]` pieces, which begins at `offset`. The figures stand beside it as text. */
export function bar(pieces, scale, offset = 0) {
  const drawn = pieces.map(([className, amount], index) => {
    const left = offset + sum(pieces.slice(0, index).map(([, earlier]) => earlier));
    return svg("rect", {
      class: className,
      x: across(left / scale),
      width: across(amount / scale),
      height: "100%",
    });
  });
  return svg("svg", { class: "bar", "aria-hidden": "true" }, drawn);
}
