// Tokens with their weights, as bars to either side of zero.

import { html, table } from "./dom.js";
import { quoted, signed } from "./format.js";
import { bar } from "./plots.js";

// What the part before a token's colon means.
const PREFIXES = new Map(
  Object.entries({
    subject: "in the subject",
    from: "in From",
    hidden: "hidden from the reader",
    link: "a link’s host",
    url: "the form of its links",
    attachment: "an attachment’s type",
    extension: "an attachment’s name",
    mark: "a trick that was noticed",
    auth: "authentication result",
    signer: "who signed it",
    signature: "how it is signed",
    "from-domain": "the sender’s domain",
    "from-name": "the sender’s name, against the domain",
    "from-shape": "pattern of the sender’s address",
    "message-id-domain": "domain of the Message-ID",
    "message-id-shape": "pattern of the Message-ID",
    "reply-to-domain": "where replies go",
    "sender-domain": "domain of the Sender header",
    "unsubscribe-domain": "where unsubscribing goes",
    "relay-domain": "the sender’s relays",
    header: "a header that it has",
    "header-order": "order of its headers",
    "boundary-shape": "pattern of its MIME boundary",
    mime: "its type or charset",
    shape: "its numbers of words, links and images",
    impersonation: "how it poses as the recipient’s own people",
    "forged-from": "in a forged From",
    history: "the recipient’s own history",
    key: "a word learned from the log, with no spelling",
  }),
);

function tokenName({ token }) {
  const meaning = PREFIXES.get(/^([a-z-]+):/.exec(token)?.[1]);
  return [html("code", {}, quoted(token)), meaning && [" ", html("small", {}, meaning)]];
}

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
