// Tokens with their weights, as bars to either side of zero.

import { html, table } from "./dom.js";
import { quoted, signed } from "./format.js";
import { bar } from "./plots.js";

const tokenName = ({ token }) => html("code", {}, quoted(token));

/** `figures` are further `[title, numberOf]` columns. */
export function weightTable(items, title, weightOf, figures = []) {
  const widest = Math.max(...items.map((item) => Math.abs(weightOf(item)))) || 1;
  const lean = (item) => {
    const weight = weightOf(item);
    return bar([[weight < 0 ? "ham" : "spam", Math.abs(weight)]], 2 * widest, widest + Math.min(weight, 0));
  };
  const numbers = [...figures, [title, weightOf]].map(([name, of]) => [
    name,
    (item) => signed(of(item)),
    "number",
  ]);
  const name = (item) => (item.token === undefined ? html("em", {}, item.name) : tokenName(item));
  return table(items, [["Token", name, "lead"], ...numbers, ["good · spam", lean, "graphic"]], "weights");
}
