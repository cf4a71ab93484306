// Make a rule from a delivery, and show what the rules will do with the sender's next message.

import { card, field, form, hint, html, menu, notice, pair, paragraph, problem, row, strong } from "./dom.js";
import { kept, slot } from "./kept.js";
import { searchedRecipient } from "./recipients.js";
import { addRule } from "./rule_actions.js";
import { decidingRule } from "./rule_words.js";

const EVERYONE = "everyone";
const RECIPIENTS_CHECKED = 3;

const domainOf = (address) => address.split("@").slice(1).at(-1);
const distinct = (values) => [...new Set(values.filter(Boolean))];

const whole = (domain) => [domain, `Anyone at ${domain}`];

/** What else a rule could match this delivery by, as `[sender, text]`. */
const otherMatches = ({ sender, list_id, envelope_sender, client }) =>
  [
    list_id && [`list:${list_id}`, `The list ${list_id}`],
    envelope_sender &&
      envelope_sender !== sender && [`envelope:${envelope_sender}`, `Envelope sender ${envelope_sender}`],
    client && [`client:${client}`, `The client ${client}`],
  ].filter(Boolean);

const matchesOf = (delivery) => [
  ...distinct([delivery.sender]).map((address) => [address, address]),
  ...distinct([domainOf(delivery.sender)]).map(whole),
  ...otherMatches(delivery),
];

/** From's rule for the first few recipients, and any other rule that covers the first. */
async function rulesInForce(delivery, recipients) {
  const checked = recipients.length ? recipients.slice(0, RECIPIENTS_CHECKED) : [undefined];
  const [byFrom, byOthers] = await Promise.all([
    Promise.all(delivery.sender ? checked.map((each) => decidingRule(delivery.sender, each)) : []),
    Promise.all(otherMatches(delivery).map(([sender]) => decidingRule(sender, checked[0]))),
  ]);
  return [...byFrom, ...byOthers.filter((each) => each.rule)].map((each) => each.words);
}

function ruleForm(delivery, recipients) {
  const sender = menu(matchesOf(delivery));
  const recipient = menu([
    ...recipients.map((each) => [each, each]),
    ...distinct(recipients.map(domainOf)).map(whole),
    [EVERYONE, "Everyone"],
  ]);
  const add = (event) =>
    addRule({
      effect: event.submitter.value,
      sender: sender.value,
      recipient: recipient.value,
      delivery: delivery.id,
    });
  return form(
    add,
    pair(field("Mail from", sender), field("For", recipient)),
    row(
      html("button", { value: "allow", class: "primary" }, "Allow this sender"),
      html("button", { value: "block" }, "Block this sender"),
    ),
    hint("A rule holds from the next message on. It neither moves this message nor teaches the model."),
  );
}

export async function nextTimeCard(delivery, searched) {
  if (delivery.user) return null;
  if (!matchesOf(delivery).length)
    return card("Next time", paragraph("From holds no single address, so no rule can match it."));
  const recipients = distinct([searchedRecipient(delivery, searched), ...delivery.recipients]);
  return card(
    "Next time",
    await rulesInForce(delivery, recipients).catch(problem),
    delivery.authentication === "fail" &&
      notice("warning", [
        strong("From is forged,"),
        " says the site’s own authentication. No allow rule applies to such mail, and a block rule also flags the real sender’s.",
      ]),
    slot(kept(`rule from ${delivery.id} for ${searched}`, () => ruleForm(delivery, recipients))),
  );
}
