// A search form. Its fields are the query of the address, so a search can be linked to and gone back to.

import { addressOf, button, form, html, row } from "./dom.js";
import { kept, slot } from "./kept.js";
import { goTo } from "./visits.js";

/** `build` gives `{ inputs, fields }`, and may give a `check` that throws to refuse a search. */
function searchForm(page, build) {
  const { inputs, fields, check } = build();
  const named = Object.entries(inputs);
  let followed = null;

  function submit() {
    check?.();
    goTo(
      addressOf(
        page,
        named.map(([name, input]) => [name, input.value.trim()]).filter(([, text]) => text),
      ),
    );
  }

  // Only once in a visit, so that a redraw leaves what has been typed since.
  function follow({ query, visit }) {
    if (followed === visit) return;
    followed = visit;
    for (const [name, input] of named) {
      input.value = query[name] ?? "";
      if (input.value) input.closest("details")?.setAttribute("open", "");
    }
  }

  const clear = button("Clear", () => (element.reset(), element.requestSubmit()));
  const element = form(submit, fields, row(html("button", { class: "primary" }, "Search"), clear));
  const given = (query) =>
    Object.fromEntries(Object.entries(query).filter(([name, text]) => text && name in inputs));
  return { element, follow, given };
}

/** Gives the page's form, and the part of the address's query that the form shows. */
export function search(page, context, build) {
  const { element, follow, given } = kept(`search of ${page}`, () => searchForm(page, build));
  follow(context);
  const query = given(context.query);
  return { entry: slot(element), query, isNarrowed: Object.keys(query).length > 0 };
}

/** Once opened it cannot be closed, so no field is in force unseen. */
export function moreFields(title, ...fields) {
  const more = html("details", { class: "once" }, html("summary", {}, title), fields);
  more.firstChild.addEventListener("click", (event) => {
    event.preventDefault();
    more.open = true;
    more.querySelector("input").focus();
  });
  return more;
}
