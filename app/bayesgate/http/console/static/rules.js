// The site's allow and block rules.

import { get } from "./api.js";
import {
  button,
  card,
  columns,
  empty,
  field,
  fields,
  heading,
  link,
  paragraph,
  problem,
  table,
  textBox,
  under,
} from "./dom.js";
import { quoted, time } from "./format.js";
import { kept, slot } from "./kept.js";
import { pagedTable } from "./paging.js";
import { deleteButton } from "./rule_actions.js";
import { addForm, checkForm } from "./rule_forms.js";
import { proposeImport } from "./rule_import.js";
import { RULE_COLUMNS } from "./rule_words.js";
import { search } from "./search.js";
import { backLink } from "./visits.js";

const made = ({ at, actor, delivery }) => [
  time(at),
  under(quoted(actor), delivery && [", from ", link("deliveries", "a delivery", { id: delivery })]),
];

const COLUMNS = [
  ...RULE_COLUMNS,
  ["Made", made, "name"],
  ["Rule", ({ id }) => id, "number"],
  ["Action", deleteButton, "actions"],
];

function searchFields() {
  const inputs = { sender: textBox(), recipient: textBox() };
  return {
    inputs,
    fields: fields(field("Sender holds", inputs.sender), field("Recipient holds", inputs.recipient)),
  };
}

export async function rulesPage(context) {
  const { entry, query, isNarrowed } = search("rules", context, searchFields);
  const listed = await pagedTable({
    visit: context.visit,
    path: "admin/rules",
    query,
    field: "rules",
    columns: COLUMNS,
    none: isNarrowed ? "No rule matches." : "The site has no rules.",
  }).catch(problem);
  const check = kept("rule check", checkForm);
  // The rules may have changed since it answered.
  check.clear();
  const precedence = paragraph(
    "The rule for the fewest recipients: an address’s, a login’s, a domain’s, then everyone’s. ",
    "Among those: From’s address, the List-Id, From’s domain, the envelope sender, a link, then the client.",
  );
  return [
    heading("Rules", link("correspondents", "Correspondents"), button("Import a list…", proposeImport)),
    columns(
      card("Add a rule", slot(kept("new rule", addForm))),
      card("Which rule wins", precedence, slot(check.element)),
    ),
    card("The site’s rules", entry, listed),
  ];
}

export async function rulePage({ query: { id } }) {
  const { rules } = await get("admin/rules", { id });
  return [
    heading(`Rule ${Number(id)}`, backLink("rules", "Back to the rules")),
    card(
      "The rule",
      rules.length ? table(rules, COLUMNS) : empty("It has been deleted or replaced. History says by whom."),
    ),
  ];
}
