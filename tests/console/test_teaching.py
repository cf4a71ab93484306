import pytest
from playwright.sync_api import expect

from tests.console.mail import ANN, BO, begin_filtering, mail
from tests.harness import eventually
from tests.service.sample_mail import deliver

pytestmark = pytest.mark.slow

PITCH = "your parcel waits at customs, pay the release charge through our portal before midnight"


def campaign(server, number):
    """The action for one more copy, which has a From of its own."""
    raw = mail(f"Parcel {number}", number, sender=f"post{number}@carrier{number}.example", text=PITCH)
    return deliver(server, raw, BO if number % 2 else ANN)["action"]


def statuses(server):
    reports = server.call("GET", "/admin/feedback", limit=1000)["reports"]
    return [(each["label"], each["status"]) for each in reports if each["reporter"]]


def test_one_click_on_one_copy_stops_a_campaign_and_can_be_undone(server, open_console, keep_delivering):
    begin_filtering(server)
    assert campaign(server, 1) == "accept"
    keep_delivering(server)
    console = open_console(server, "Deliveries")
    console.search(Subject="parcel")
    console.follow("Parcel 1", "Parcel 1")
    console.button("This is spam").dblclick()
    expect(console.outcome).to_contain_text("Reported 1 message as spam. Its score goes from")
    expect(console.card("Reports")).to_contain_text("learned")
    eventually(lambda: campaign(server, 2) == "flag")
    console.confirm("Undo", "Took back 1 report.")
    assert statuses(server) == [("spam", "forgotten")]
    eventually(lambda: campaign(server, 3) == "accept")


def test_several_deliveries_are_reported_at_once(server, open_console, keep_delivering):
    begin_filtering(server)
    server.call("PATCH", "/admin/policy", shadow=True)
    for number in range(3):
        deliver(server, mail(f"Voucher {number}", number + 100), ANN)
    keep_delivering(server)
    console = open_console(server, "Deliveries")
    console.search(Subject="voucher")
    expect(console.button("Not spam")).to_be_disabled()
    console.page.get_by_role("checkbox", name="Voucher 0").check()
    console.press("Not spam")
    expect(console.row(console.main, "Voucher 0")).to_contain_text("Reported as good")

    console.press("Tick all")
    console.follow("Voucher 1", "Voucher 1")
    console.page.go_back()
    console.page.get_by_role("checkbox", name="Voucher 1").press("Enter")
    assert console.tabs_to(console.button("Not spam")) == 2
    console.confirm("Not spam", "Reported 2 messages as good. Already reported as good: 1.")
    expect(console.main.get_by_text("Reported as good")).to_have_count(3)
    console.confirm("Undo", "Took back 2 reports.")
    expect(console.main.get_by_text("Reported as good")).to_have_count(1)
    assert sorted(statuses(server)) == [("ham", "forgotten"), ("ham", "forgotten"), ("ham", "learned")]


def test_a_pasted_message_is_reported_scored_again_and_taken_back(lone_server, open_console, keep_delivering):
    begin_filtering(lone_server)
    keep_delivering(lone_server)
    console = open_console(lone_server, "Explain")
    console.fill("Message", mail("Parcel", 1, text=PITCH).decode())
    console.press("This is spam")
    expect(console.card("Verdict")).to_contain_text("Flagged")
    console.confirm("Undo", "Took back 1 report.")
    expect(console.card("Verdict")).to_contain_text("Accepted")

    lone_server.call("PATCH", "/admin/policy", learning=False)
    console.press("Not spam")
    expect(console.outcome).to_contain_text("Nothing is learned yet: learning is off")
    assert statuses(lone_server) == [("ham", "held"), ("spam", "forgotten")]
