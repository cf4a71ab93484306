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

/** Each series is `{ version, colour, counts }`, with equal bins from 0 to 1. */
export function scorePlot(description, series, threshold) {
  const top = ceiling(series.map(({ counts }) => Math.max(...counts) / sum(counts)));
  const bars = series.map(({ version, colour, counts }, place) => {
    const [bin, total] = [1 / counts.length, sum(counts)];
    const width = (0.8 * bin) / series.length;
    const drawn = counts.map((messages, index) => {
      const [left, height] = [(index + 0.1) * bin + place * width, messages / total / top];
      const range = `${(index * bin).toFixed(1)} to ${((index + 1) * bin).toFixed(1)}`;
      const title = svg("title", {}, `${version}, ${range}: ${count(messages)} of ${count(total)}`);
      return svg(
        "rect",
        { x: across(left), y: up(height), width: across(width), height: across(height) },
        title,
      );
    });
    return svg("g", { class: `series ${colour}` }, drawn);
  });
  const marker = threshold !== undefined && [
    svg("line", { class: "threshold", x1: across(threshold), x2: across(threshold), y1: 0, y2: "100%" }),
    svg(
      "text",
      { x: across(threshold), y: -5, "text-anchor": threshold > 0.5 ? "end" : "start" },
      "threshold",
    ),
  ];
  return frame(
    description,
    top,
    [0, 0.2, 0.4, 0.6, 0.8, 1].map((share) => [share, share]),
    [bars, marker],
  );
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
