// A table of the newest items, which grows by a page at a time, and is as long again on the way back.

import { get } from "./api.js";
import { button, empty, html, problem, row, show, table } from "./dom.js";

const PAGE_LENGTH = 50;

/**
 * `field` names the list in the route's reply, and `none` is what to say if it is empty. `above` is given
 * the visit's first reply. With `isPinned`, items newer than the visit's first are left out.
 */
export async function pagedTable({ visit, path, query = {}, field, columns, none, above, isPinned }) {
  const listed = html("div", { class: "stack listing" });
  const failure = html("div", {});

  async function extend(earlier, before, limit) {
    const { [field]: found, ...reply } = await get(path, { ...query, limit, before });
    const items = [...earlier, ...found];
    const top = isPinned && items.length ? items[0].id + 1 : undefined;
    visit.list = { first: reply, top, ...visit.list, length: Math.max(items.length, PAGE_LENGTH) };
    const older = () =>
      extend(items, reply.next_before, PAGE_LENGTH).then(
        () => focusRow(items.length),
        (error) => show(failure, problem(error)),
      );
    show(
      listed,
      items.length > 0 && [above?.(visit.list.first), table(items, columns)],
      !items.length && empty(reply.notice ? `Nothing is listed: ${reply.notice}.` : none),
      reply.next_before !== null && row(button("Show older", older)),
      show(failure),
    );
  }

  function focusRow(index) {
    const added = listed.querySelector("tbody").rows[index];
    added?.setAttribute("tabindex", -1);
    added?.focus({ preventScroll: true });
  }

  await extend([], visit.list?.top, visit.list?.length ?? PAGE_LENGTH);
  return listed;
}
