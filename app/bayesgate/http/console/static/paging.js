// A table of the newest items, which grows by a page at a time.

import { get } from "./api.js";
import { button, empty, html, problem, row, show, table } from "./dom.js";

const PAGE_LENGTH = 50;

/** `field` names the list in the route's reply, and `none` is what to say if it is empty. */
export async function pagedTable({ path, query = {}, field, columns, none }) {
  const listed = html("div", { class: "stack", tabindex: -1 });
  const failure = html("div", {});

  async function extend(earlier, before) {
    const page = await get(path, { ...query, limit: PAGE_LENGTH, before });
    const items = [...earlier, ...page[field]];
    const older = () =>
      extend(items, page.next_before).then(
        () => listed.focus({ preventScroll: true }),
        (error) => show(failure, problem(error)),
      );
    show(
      listed,
      items.length ? table(items, columns) : empty(page.notice ? `Nothing is listed: ${page.notice}.` : none),
      page.next_before !== null && row(button("Show older", older)),
      show(failure),
    );
  }

  await extend([]);
  return listed;
}
