// Spell numbers, times and names. Times are in the browser's zone.

import { html } from "./dom.js";

export const HOUR = 3_600_000;
// The reporter of what the service learns from its own verdicts.
export const SELF = "(self)";
// The reporter of a pasted message. Parentheses keep it apart from every login.
export const CONSOLE = "(console)";
const NAMES_SHOWN = 2;
const MOST_DECIMALS = 17;
export const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

// Not randomUUID, which a page has only over HTTPS or on localhost.
export const randomId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
export const count = (number) => number.toLocaleString("en");
export const counted = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;
export const signed = (number) => `${number <= -0.005 ? "−" : "+"}${Math.abs(number).toFixed(2)}`;
export const rounded = (number) => number.toLocaleString("en", { maximumSignificantDigits: 3 });
export const percent = (share) =>
  share?.toLocaleString("en", { style: "percent", maximumSignificantDigits: share < 0.01 ? 2 : 3 }) ?? "–";

/** With three decimals, or as many more as keep it on its own side of each of `marks`. */
export function probability(value, ...marks) {
  const isFaithful = (text) => marks.every((mark) => Math.sign(text - mark) === Math.sign(value - mark));
  let decimals = 3;
  while (decimals < MOST_DECIMALS && !isFaithful(value.toFixed(decimals))) decimals++;
  return value.toFixed(decimals);
}

const spelling = (options) => (moment) =>
  new Date(moment).toLocaleString("en-GB", options).replaceAll(",", "");

export const date = spelling({ day: "numeric", month: "short" });
export const day = spelling({ weekday: "short", day: "numeric", month: "short" });
export const clock = spelling({ hour: "2-digit", minute: "2-digit" });
export const dayAndClock = (moment) => `${day(moment)}, ${clock(moment)}`;
export const time = (moment) => html("time", { datetime: moment, title: moment }, dayAndClock(moment));

/** The midnight that begins a moment's day, or one some days later. Not every day has 24 hours. */
export function midnight(moment, daysLater = 0) {
  const local = new Date(moment);
  return new Date(local.getFullYear(), local.getMonth(), local.getDate() + daysLater).getTime();
}

/** Text from outside, kept from changing the direction of the words around it. */
export const quoted = (text) => html("bdi", {}, text);

export function someOf(names) {
  const more = names.length - NAMES_SHOWN;
  return [quoted(names.slice(0, NAMES_SHOWN).join(", ")), more > 0 && ` and ${count(more)} more`];
}

export const subjectOf = ({ subject }) => (subject?.trim() ? quoted(subject) : html("em", {}, "No subject"));

export const labelName = (label) => (label === "spam" ? "spam" : "good");

const NOT_PEOPLE = new Map([
  ["", "unnamed reporters"],
  [SELF, "the service itself"],
  ["(erased)", "an erased person"],
]);

export const reporterText = (name) => NOT_PEOPLE.get(name) ?? name;
export const reporterName = (name) =>
  NOT_PEOPLE.has(name) ? html("em", {}, reporterText(name)) : quoted(name);
