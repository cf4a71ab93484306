// The site's allow and block rules.

import { get } from "./api.js";
import {
  card,
  chip,
  columns,
  empty,
  field,
  form,
  heading,
  html,
  link,
  paragraph,
  row,
  table,
  textBox,
} from "./dom.js";
import { quoted, time } from "./format.js";
import { kept, slot } from "./kept.js";
import { pagedTable } from "./paging.js";
import { deleteButton } from "./rule_actions.js";
import { addForm, checkForm, importForm } from "./rule_forms.js";
import { recipientOf } from "./rule_words.js";

const made = ({ at, actor, delivery }) => [
  time(at),
  html(
    "small",
    { class: "under" },
    quoted(actor),
    delivery && [", from ", link("deliveries", "a delivery", { id: delivery })],
  ),
];

const COLUMNS = [
  [
    "Mail from",
    ({ sender, note }) => [quoted(sender), note && html("small", { class: "under" }, quoted(note))],
    "lead",
  ],
  ["Effect", ({ effect }) => (effect === "allow" ? chip("good", "Allow") : chip("danger", "Block"))],
  ["For", recipientOf, "name"],
  ["Made", made, "name"],
  ["Rule", ({ id }) => id, "number"],
  ["Action", deleteButton, "actions"],
];

function filterForm(redraw) {
  const [sender, recipient] = [textBox({ type: "search" }), textBox({ type: "search" })];
  const filter = { query: {} };
  filter.form = form(
    () => ((filter.query = { sender: sender.value.trim(), recipient: recipient.value.trim() }), redraw()),
    row(field("Sender holds", sender), field("Recipient holds", recipient), html("button", {}, "Find")),
  );
  return filter;
}

export async function rulesPage({ redraw }) {
  const filter = kept("rule filter", () => filterForm(redraw));
  const none = Object.values(filter.query).some(Boolean) ? "No rule matches." : "The site has no rules.";
  const listed = await pagedTable({
    path: "admin/rules",
    query: filter.query,
    field: "rules",
    columns: COLUMNS,
    none,
  });
  const check = kept("rule check", checkForm);
  // The rules may have changed since it answered.
  check.clear();
  const precedence = paragraph(
    "The rule for the fewest recipients: one person’s, then their domain’s, then everyone’s. ",
    "Among those, the rule for the fewest senders: an address, then its domain, then each domain above.",
  );
  return [
    heading("Rules"),
    columns(
      card("Add a rule", slot(kept("new rule", addForm))),
      card("Which rule wins", precedence, slot(check.element)),
    ),
    card("The site’s rules", slot(filter.form), listed),
    card("Import a list", slot(kept("rule import", importForm))),
  ];
}

export async function rulePage({ id }) {
  const { rules } = await get("admin/rules", { id });
  return [
    heading(`Rule ${Number(id)}`, link("rules", "All rules")),
    card(
      "The rule",
      rules.length ? table(rules, COLUMNS) : empty("It has been deleted or replaced. History says by whom."),
    ),
  ];
}
