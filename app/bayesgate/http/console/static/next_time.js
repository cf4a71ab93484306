// Make a rule from a delivery, and show what the rules will do with the sender's next message.

import { card, field, form, hint, html, menu, notice, pair, paragraph, problem, row, strong } from "./dom.js";
import { kept, slot } from "./kept.js";
import { addRule } from "./rule_actions.js";
import { decidingRule } from "./rule_words.js";

const EVERYONE = "everyone";
const RECIPIENTS_CHECKED = 3;

const domainOf = (address) => address.split("@").slice(1).at(-1);
const distinct = (values) => [...new Set(values.filter(Boolean))];

/** The one who was searched for comes first. */
function recipientsOf({ recipients }, searched = "") {
  const local = (address) => address.toLowerCase().split(/[@+]/)[0];
  const wanted = [(each) => each === searched.toLowerCase(), (each) => local(each) === local(searched)];
  return distinct([...wanted.map((test) => recipients.find(test)), ...recipients]);
}

function ruleForm({ id, sender: address }, recipients) {
  const whole = (domain) => [domain, `Anyone at ${domain}`];
  const sender = menu([[address, address], ...distinct([domainOf(address)]).map(whole)]);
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
      delivery: id,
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
  if (!delivery.sender)
    return card("Next time", paragraph("From holds no single address, so no rule can match it."));
  const recipients = recipientsOf(delivery, searched);
  const checked = recipients.length ? recipients.slice(0, RECIPIENTS_CHECKED) : [undefined];
  return card(
    "Next time",
    await Promise.all(checked.map((each) => decidingRule(delivery.sender, each))).catch(problem),
    delivery.authentication === "fail" &&
      notice("warning", [
        strong("From is forged,"),
        " says the site’s own authentication. No allow rule applies to such mail, and a block rule also flags the real sender’s.",
      ]),
    slot(kept(`rule from ${delivery.id} for ${searched}`, () => ruleForm(delivery, recipients))),
  );
}
