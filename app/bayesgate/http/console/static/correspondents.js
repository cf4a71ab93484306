// The users who have written to others, and so have correspondents.

import { get } from "./api.js";
import { card, empty, field, fields, heading, hint, html, link, problem, table, textBox } from "./dom.js";
import { count, quoted, time } from "./format.js";
import { revokeButton } from "./report_actions.js";
import { search } from "./search.js";
import { backLink } from "./visits.js";

const COLUMNS = [
  ["User", ({ user }) => link("deliveries", quoted(user), { user }), "lead"],
  ["Correspondents", (each) => count(each.correspondents), "number"],
  ["Last written", (each) => time(each.last_written)],
  ["Action", ({ user }) => revokeButton({ reporter: user }), "actions"],
];

function searchFields() {
  const inputs = {
    user: textBox({ placeholder: "Login" }),
    address: textBox({ placeholder: "Whole address" }),
  };
  return { inputs, fields: fields(field("User", inputs.user), field("Has written to", inputs.address)) };
}

async function listing({ query, isNarrowed }) {
  const { users, total } = await get("admin/correspondents", query);
  if (!users.length) return empty(isNarrowed ? "No user matches." : "No outgoing mail has been seen.");
  return [
    table(users, COLUMNS),
    total > users.length && hint(`These are ${users.length} of ${count(total)} users.`),
  ];
}

export async function correspondentsPage(context) {
  const wanted = search("correspondents", context, searchFields);
  return [
    heading("Correspondents", backLink("rules", "Back to the rules")),
    card(
      "Who has written to others",
      hint(
        "Mail from an address that a user wrote to is favoured. Addresses are kept hashed: ask for one by name.",
      ),
      wanted.entry,
      html("div", { class: "stack listing" }, await listing(wanted).catch(problem)),
    ),
  ];
}
