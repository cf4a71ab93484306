// Pick a range of time: type its ends, or pick one of the days on which a reporter was busy.

import { get } from "./api.js";
import { button, field, hint, html, problem, show } from "./dom.js";
import { ZONE, counted, day, midnight } from "./format.js";
import { bar } from "./plots.js";

const MINUTE = 60_000;
// Without a limit, the field takes years of six digits.
const LATEST = "9999-01-01T00:00";
// Each day costs a request.
const MOST_DAYS = 31;
const DAYS_SHOWN = 5;

const iso = (moment) => new Date(moment).toISOString();

// The API includes `until` and counts microseconds.
const justBefore = (moment) => iso(moment - 1).replace("Z", "999Z");

const asInput = (moment) => iso(moment - new Date(moment).getTimezoneOffset() * MINUTE).slice(0, 16);

async function busiestDays(which, since) {
  const summary = async (range) => (await get("admin/reporters", { ...which, ...range })).reporters[0];
  const whole = await summary({ since });
  if (!whole) return [];
  const starts = Array.from({ length: MOST_DAYS }, (_, back) => midnight(whole.last_at, -back));
  const days = await Promise.all(
    starts
      .filter((start) => start >= midnight(whole.first_at))
      .map(async (start) => {
        const found = await summary({ since: iso(start), until: justBefore(midnight(start, 1)) });
        return { start, reports: found ? found.reports - found.revoked : 0 };
      }),
  );
  return days
    .filter((each) => each.reports > 0)
    .sort((one, other) => other.reports - one.reports)
    .slice(0, DAYS_SHOWN);
}

/** The API's `since` and `until`, for two times as their fields hold them. */
export function rangeOf(from, to) {
  const [start, end] = [from, to].map((each) => (each ? Date.parse(each) : undefined));
  if (start > end) throw new Error("The range ends before it begins.");
  return { since: start && iso(start), until: end && justBefore(end + MINUTE) };
}

/** The fields From and To. `read` gives their range. */
export function rangeEnds(since) {
  const input = (value) => html("input", { type: "datetime-local", max: LATEST, value });
  const [from, to] = [input(since && asInput(Date.parse(since))), input()];
  const isHalfTyped = () => from.validity.badInput || to.validity.badInput;

  function read() {
    // A half-typed time has no value, which would silently widen the range.
    if (isHalfTyped()) throw new Error("Complete the date and time, or clear it.");
    return rangeOf(from.value, to.value);
  }

  return { from, to, isHalfTyped, read, fields: [field("From", from), field("To", to)] };
}

export function timeRange(which, since) {
  const ends = rangeEnds(since);
  const days = html("div", { class: "days" });
  const announceChange = () => ends.to.dispatchEvent(new Event("input", { bubbles: true }));
  let wasHalfTyped = false;

  function pick(start) {
    ends.from.value = asInput(start);
    ends.to.value = asInput(midnight(start, 1) - MINUTE);
    announceChange();
  }

  function offer(found) {
    const choice = ({ start, reports }) => {
      const parts = [day(start), bar([["taught", reports]], found[0].reports), counted(reports, "report")];
      return button(
        parts.map((part) => html("span", {}, part)),
        () => pick(start),
      );
    };
    return found.length > 0 && [hint("Busiest days. Pick one to revoke only that day."), found.map(choice)];
  }

  function read() {
    wasHalfTyped = ends.isHalfTyped();
    return ends.read();
  }

  if (which.reporter !== undefined)
    busiestDays(which, since)
      .then(offer, problem)
      .then((all) => show(days, all));
  // Typing half a time into an empty field fires no input event.
  const onkeyup = () => ends.isHalfTyped() !== wasHalfTyped && announceChange();
  const pair = html("div", { class: "pair", onkeyup }, ends.fields);
  return { fields: [days, pair, hint(`Times are in ${ZONE}. An empty field sets no limit.`)], read };
}
