// Build elements. A string that is given as a child always becomes text, never markup.

export const html = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const isGiven = (value) => value !== undefined && value !== null && value !== false;

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (isGiven(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return show(element, children);
}

/** Replace an element's children. Arrays are flattened; null, undefined and false are left out. */
export function show(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isGiven));
  return element;
}

export const paragraph = (...children) => html("p", {}, children);
export const strong = (...children) => html("strong", {}, children);
export const hint = (...children) => html("p", { class: "hint" }, children);
export const empty = (text) => html("p", { class: "empty" }, text);
export const row = (...children) => html("div", { class: "row" }, children);
export const columns = (...children) => html("div", { class: "columns" }, children);
export const chip = (tone, ...children) => html("span", { class: `chip ${tone}` }, children);

export const under = (...children) => html("small", { class: "under" }, children);
export const pair = (...children) => html("div", { class: "pair" }, children);
export const fields = (...children) => html("div", { class: "fields" }, children);

/** The service puts commands and settings between backticks. */
export const prose = (text) =>
  text.split(/`([^`\n]+)`/).map((part, at) => (at % 2 ? html("code", {}, part) : part));

/** The service's words, to stand alone. */
export const sentence = (text) =>
  prose(text[0].toUpperCase() + text.slice(1) + (/[.!?]$/.test(text) ? "" : "."));

/** `query` is a search, or names one item of the page. */
export const addressOf = (page, query) => `#${page}?${new URLSearchParams(query)}`.replace(/\?$/, "");

export const link = (page, text, query) => html("a", { href: addressOf(page, query) }, text);

export const button = (text, onclick, attributes = {}) =>
  html("button", { type: "button", onclick, ...attributes }, text);

export const notice = (tone, text, ...actions) =>
  html("div", { class: `notice ${tone}` }, paragraph(text), actions.some(Boolean) && row(actions));

export const problem = (error) =>
  html("div", { class: "notice danger", role: "alert" }, paragraph(prose(error.message)));

export const heading = (title, ...controls) =>
  html("div", { class: "heading" }, html("h1", {}, title), row(controls));

export const card = (title, ...children) =>
  html("section", { class: "card", "aria-label": title }, html("h2", {}, title), children);

export const field = (label, input, help) =>
  html("div", {}, html("label", { class: "field" }, label, input), help && hint(help));

export const tick = (label, input, help) =>
  html("div", {}, html("label", { class: "tick" }, input, label), help && hint(help));

// A spelling checker may send what it checks to its maker.
export const textBox = (attributes = {}) =>
  html("input", { spellcheck: "false", autocapitalize: "none", ...attributes });

export const fractionBox = (attributes) =>
  html("input", { type: "number", min: 0, max: 1, step: "any", ...attributes });

/** Each choice is `[value, text]`. */
export const menu = (choices, chosen) =>
  html(
    "select",
    {},
    choices.map(([value, text]) => html("option", { value, selected: value === chosen }, text)),
  );

/** Each fact is `[name, value]`. */
export const facts = (pairs) =>
  html(
    "dl",
    {},
    pairs.map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]),
  );

/** It shows what `submit` throws. A change returns a promise, and is not sent again until that settles. */
export function form(submit, ...children) {
  const failure = html("div", {});
  let isBusy = false;

  async function onsubmit(event) {
    event.preventDefault();
    if (isBusy) return;
    isBusy = true;
    show(failure);
    try {
      await submit(event);
    } catch (error) {
      show(failure, problem(error));
    }
    isBusy = false;
  }

  return html("form", { onsubmit }, children, failure);
}

/** Each column is `[title, cellOf, className]`. On a phone, a "stacking" table shows each row as a block. */
export function table(items, specs, className = "stacking") {
  const titles = specs.map(([title, , kind]) => html("th", { scope: "col", class: kind }, title));
  const cells = (item) =>
    specs.map(([title, cellOf, kind]) => html("td", { class: kind, "data-title": title }, cellOf(item)));
  const rows = items.map((item) => html("tr", {}, cells(item)));
  return html(
    "table",
    { class: className },
    html("thead", {}, html("tr", {}, titles)),
    html("tbody", {}, rows),
  );
}

/** `draw` is given the first few items, and all of them when the operator asks. */
export function abridged(items, few, draw) {
  const box = html("div", { class: "stack", tabindex: -1 });
  const showAll = () => show(box, draw(items)).focus({ preventScroll: true });
  const more = items.length > few && row(button(`Show all ${items.length.toLocaleString("en")}`, showAll));
  return show(box, draw(items.slice(0, few)), more);
}

/** For answers that may come out of order: each call gives a test of whether it is still the newest. */
export function turns() {
  let newest = 0;
  return () => {
    const mine = ++newest;
    return () => mine === newest;
  };
}

/** A place for the answer to the newest question, however late an earlier one is answered. */
export function answerBox(...atFirst) {
  const [element, nextTurn] = [html("div", { class: "stack", "aria-live": "polite" }, atFirst), turns()];

  async function expect(answer, meanwhile) {
    const isNewest = nextTurn();
    show(element, meanwhile && hint(meanwhile));
    const content = await Promise.resolve(answer).catch(problem);
    if (isNewest()) show(element, content);
  }

  return { element, expect };
}
