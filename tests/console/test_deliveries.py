import pytest
from playwright.sync_api import expect

from tests.console.mail import ANN, BO, VENDOR, begin_filtering, mail
from tests.harness import eventually
from tests.service.sample_mail import deliver, report

pytestmark = pytest.mark.slow


def test_a_junked_invoice_is_found_explained_and_allowed(server, open_console):
    begin_filtering(server)
    given = deliver(server, mail("Invoice 1042 发票", 100), BO, ANN)
    deliver(server, mail("Invoice 7", 101), BO)
    deliver(server, mail("Lunch", 102, sender="cy@friend.example", label="ham"), ANN)
    assert given["action"] == "flag"
    server.call("POST", "/admin/models")
    server.call("PATCH", "/admin/policy", threshold=0.6)

    console = open_console(server, "Deliveries")
    expect(console.search(Recipient="Ann", Subject="invoice")).to_have_text(["Invoice 1042 发票"])
    console.follow("Invoice 1042 发票", "Invoice 1042 发票")
    verdict = console.card("Verdict")
    expect(verdict).to_contain_text(f"{given['spam_probability']:.3f}Flagged")
    expect(verdict).to_contain_text("by v1, against a threshold of 0.7.")
    [logged] = server.call("GET", "/admin/deliveries", subject="1042")["deliveries"]
    expect(verdict.locator("code")).to_have_text([each["token"] for each in logged["evidence"]])
    expect(console.card("Next time")).to_contain_text(f"No rule covers mail from {VENDOR} to {ANN}.")

    console.confirm("Allow this sender", f"Added rule 1: allow {VENDOR} for {ANN}.")
    expect(console.card("Next time")).to_contain_text(f"Allowed: mail from {VENDOR} to {ANN}, by rule 1")
    eventually(lambda: deliver(server, mail("Invoice 1043", 103), ANN).get("reason") == "allow_rule")
    assert deliver(server, mail("Invoice 1043", 103), BO)["action"] == "flag"
    console.confirm("Undo", f"Deleted rule 1: allow {VENDOR} for {ANN}.")
    assert server.call("GET", "/admin/rules")["total"] == 0

    console.follow("Back to the search", "Deliveries")
    expect(console.field("Recipient")).to_have_value("Ann")
    console.press("Search")
    expect(console.card("Messages")).to_contain_text("Acceptedallow rule")


def test_a_report_and_its_delivery_lead_to_each_other(server, open_console):
    begin_filtering(server)
    deliver(server, mail("Invoice", 100), ANN)
    report(server, mail("Invoice", 100), "ham", ANN)
    console = open_console(server, "Reporters")
    console.follow(ANN, f"Reports from {ANN}")
    console.follow("Open the delivery", "Invoice")
    expect(console.row(console.card("Reports"), ANN)).to_contain_text("good")
    console.follow(ANN, f"Reports from {ANN}")


def test_the_search_takes_ids_times_and_what_shadow_mode_would_have_done(lone_server, open_console):
    begin_filtering(lone_server)
    lone_server.call("PATCH", "/admin/policy", shadow=True)
    deliver(lone_server, mail("Prize", 100), ANN)
    for number in range(101, 151):
        deliver(lone_server, mail("Agenda", number, label="ham"), ANN)
    console = open_console(lone_server, "Deliveries")
    found = console.card("Messages").get_by_role("link")
    expect(found).to_have_count(50)
    console.press("Show older")
    expect(found.last).to_have_text("Prize")

    console.choose("Verdict", "Flagged")
    console.press("Search")
    expect(found).to_have_text(["Prize"])
    expect(console.card("Messages")).to_contain_text("Would be flagged")
    console.more_fields.click()
    expect(console.search(**{"Message-ID": "<120@vendor.example>"})).to_have_text(["Agenda"])
    expect(console.search(To="2020-01-01T00:00")).to_have_count(0)
    expect(console.card("Messages")).to_contain_text("No delivery matches")
    console.search(From="2020-01-02T00:00", To="2020-01-01T00:00")
    expect(console.main.get_by_role("alert")).to_have_text("The range ends before it begins.")

    console.tolerated.append("404")
    console.page.goto(f"{console.origin}/console#deliveries?id=1")
    expect(console.main).to_contain_text("it may have expired")


def test_it_says_when_a_new_rule_will_not_help(lone_server, open_console):
    lone_server.call("POST", "/admin/rules", effect="block", sender=VENDOR, recipient=ANN)
    deliver(
        lone_server,
        mail("Invoice", 100, "Authentication-Results: mx; dmarc=fail header.from=vendor.example"),
        ANN,
    )
    console = open_console(lone_server, "Deliveries")
    console.follow("Invoice", "Invoice")
    expect(console.card("Next time")).to_contain_text("From is forged")
    console.choose("Mail from", "Anyone at vendor.example")
    console.choose("For", "Everyone")
    console.confirm("Allow this sender", "Added rule 2: allow vendor.example for everyone.")
    expect(console.card("Next time")).to_contain_text(f"Flagged: mail from {VENDOR} to {ANN}, by rule 1")
    console.follow("Rule 1", "Rule 1")
    expect(console.card("The rule")).to_contain_text(VENDOR)
