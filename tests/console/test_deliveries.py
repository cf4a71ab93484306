import pytest
from playwright.sync_api import expect

from tests.console.mail import ANN, BO, VENDOR, begin_filtering, deliver_usual_mail, mail, send_as
from tests.harness import eventually
from tests.service.sample_mail import deliver, message, report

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
    console.confirm("Undo", "Undone: deleted 1 rule.")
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
    expect(console.row(console.card("Reports"), "Invoice")).to_contain_text(VENDOR)
    console.follow("Invoice", "Invoice")
    expect(console.row(console.card("Reports"), ANN)).to_contain_text("good")
    console.follow(ANN, f"Reports from {ANN}")


def test_the_search_takes_ids_times_and_what_shadow_mode_would_have_done(lone_server, open_console):
    begin_filtering(lone_server)
    lone_server.call("PATCH", "/admin/policy", shadow=True)
    deliver(lone_server, mail("Prize", 100), ANN)
    for number in range(101, 151):
        deliver(lone_server, mail("Agenda", number, label="ham"), ANN)
    console = open_console(lone_server, "Deliveries")
    found = console.found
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


def test_a_search_says_how_many_and_whose_and_finds_parts_of_names(
    lone_server, open_console, keep_delivering
):
    maria = "maria.garcia@site.example"
    for number, recipients in enumerate(([maria, BO], [maria], [ANN])):
        raw = mail(f"Quote {number}", number).replace(b"Billing", "Acme 华强电子".encode())
        deliver(lone_server, raw, *recipients)
    keep_delivering(lone_server)
    console = open_console(lone_server, "Deliveries")
    for name in ("Acme", "华强电子"):
        expect(console.search(Sender=name)).to_have_count(3)
    expect(console.card("Messages")).to_contain_text(f"3 deliveries, for {maria} (2), ")
    console.follow(BO, "Deliveries")
    expect(console.found).to_have_text(["Quote 0"])
    expect(console.field("Sender")).to_have_value("华强电子")
    expect(console.search(Recipient="maria")).to_have_text(["Quote 1", "Quote 0"])
    expect(console.card("Messages")).to_contain_text("match it in part")


def test_each_recipient_has_a_verdict_with_what_history_added(server, open_console, keep_delivering):
    begin_filtering(server)
    server.call("POST", "/admin/rules", effect="allow", sender=VENDOR, recipient=BO)
    send_as(server, "ann", mail("Hello", 1, sender=ANN, label="ham"), VENDOR)
    keep_delivering(server)
    given = deliver(server, mail("Offer", 100), ANN, BO, "di@site.example")
    console = open_console(server, "Deliveries")
    console.search(Subject="Offer")
    expect(console.row(console.main, "Offer")).to_contain_text("Acceptedallow rulebut not for 2 recipients")
    console.search(Subject="Offer", Recipient="ann")
    expect(console.row(console.main, "Offer")).to_contain_text("Flagged")

    console.follow("Offer", "Offer")
    added = f"{given['recipients'][0]['history_log_odds']:+.2f}".replace("-", "−")
    expect(console.card("Verdict")).to_contain_text(f"history added {added} log odds")
    rows = console.card("Each recipient").locator("tbody tr")
    expect(rows).to_contain_text(
        [f"{ANN}Flagged{added}", f"{BO}Acceptedallow rule–", "di@site.exampleFlagged–"]
    )


def test_a_login_that_sends_spam_is_named_and_leads_to_its_mail(lone_server, open_console):
    begin_filtering(lone_server)
    send_as(lone_server, "bo", mail("Lunch", 1, sender=BO, label="ham"), "cy@friend.example")
    pitch = " ".join(message("spam", number) for number in range(8))
    for number in range(5):
        send_as(lone_server, "bo", mail("Prize", 10 + number, sender=BO, text=pitch), f"{number}@far.example")
    deliver_usual_mail(lone_server, range(1000, 1006))
    console = open_console(lone_server)
    expect(console.main).to_contain_text("The login bo sends spam: 5 messages to 5 recipients")
    console.follow("See its mail", "Deliveries")
    expect(console.found).to_have_text(["Prize"] * 5)
    expect(console.field("Sent by login")).to_be_visible()
    expect(console.search(**{"Sent by login": "bo", "Greatest score": "0.5"})).to_have_text(["Lunch"])


def test_correspondents_are_listed_and_can_be_revoked(server, open_console, keep_delivering):
    begin_filtering(server)
    keep_delivering(server)
    send_as(server, "ann", mail("Hello", 1, sender=ANN, label="ham"), VENDOR, "cy@friend.example")
    send_as(server, "bo", mail("Hello", 2, sender=BO, label="ham"), "cy@friend.example")
    console = open_console(server, "Rules")
    console.follow("Correspondents", "Correspondents")
    users = console.main.locator("tbody tr")
    expect(users).to_contain_text(["ann2", "bo1"])
    console.search(**{"Has written to": VENDOR})
    expect(users).to_have_count(1)
    console.press("Revoke: ann")
    console.confirm("Revoke the correspondents", "Revoked the correspondents from ann.")
    assert [each["user"] for each in server.call("GET", "/admin/correspondents")["users"]] == ["bo"]
