"""Working through long lists while mail keeps coming."""

import pytest
from playwright.sync_api import expect

from tests.console.mail import ANN, BO, VENDOR, begin_filtering, deliver_usual_mail, mail
from tests.harness import eventually
from tests.service.sample_mail import deliver

pytestmark = pytest.mark.slow


def test_the_newest_search_wins_and_the_address_holds_it(lone_server, open_console, keep_delivering):
    deliver(lone_server, mail("For Ann", 1), ANN)
    deliver(lone_server, mail("For Bo", 2), BO)
    keep_delivering(lone_server)
    console = open_console(lone_server, "Deliveries")
    slow_searches = console.hold("**/admin/deliveries?recipient=ann*")
    console.fill("Recipient", "ann")
    console.press("Search")
    expect(console.found).to_have_count(0)
    expect(console.search(Recipient="bo")).to_have_text(["For Bo"])
    console.release(slow_searches)
    expect(console.found).to_have_text(["For Bo"])

    console.page.reload()
    expect(console.found).to_have_text(["For Bo"])
    console.go("History")
    console.go("Deliveries")
    expect(console.field("Recipient")).to_have_value("bo")
    expect(console.search(Subject="for")).to_have_text(["For Bo", "For Ann"])
    console.page.go_back()
    expect(console.field("Subject")).to_have_value("")


def test_a_time_range_that_is_in_force_is_in_view(lone_server, open_console, keep_delivering):
    keep_delivering(lone_server)
    console = open_console(lone_server, "Deliveries")
    console.more_fields.click()
    expect(console.search(To="2020-01-01T00:00")).to_have_count(0)
    expect(console.more_fields).to_be_hidden()
    console.page.reload()
    expect(console.field("To")).to_be_visible()
    expect(console.field("To")).to_have_value("2020-01-01T00:00")
    expect(console.search().first).to_be_visible()


def test_going_back_finds_the_same_row_in_the_same_place_and_corrected(server, open_console):
    begin_filtering(server)
    deliver_usual_mail(server, range(1000, 1010))
    deliver(server, mail("Invoice", 100), ANN)
    deliver_usual_mail(server, range(1010, 1070))
    console = open_console(server, "Deliveries")
    console.search(Recipient="site.example")
    console.press("Show older")
    row = console.row(console.main, "Invoice")
    row.scroll_into_view_if_needed()
    height = row.bounding_box()["y"]

    def expect_same_place():
        expect(row.get_by_role("link")).to_be_focused()
        assert row.bounding_box()["y"] == pytest.approx(height, abs=30)
        expect(console.field("Recipient")).to_have_value("site.example")

    console.follow("Invoice", "Invoice")
    deliver_usual_mail(server, range(1070, 1080))
    console.page.go_back()
    expect_same_place()
    console.follow("Invoice", "Invoice")
    console.confirm("Allow this sender", f"Added rule 1: allow {VENDOR} for {ANN}.")
    server.call("POST", "/admin/rules/import", text="\n".join(f"block s{n}.example" for n in range(1001)))
    console.follow("Back to the search", "Deliveries")
    expect_same_place()
    expect(row).to_contain_text("Sender allowed")
    console.go("Deliveries")
    expect(console.found.first).to_have_text("Minutes 1079")


def test_a_double_click_deletes_one_rule_and_undoes_once(lone_server, open_console, keep_delivering):
    senders = "\n".join(f"shop{number}.example" for number in range(30))
    lone_server.call("POST", "/admin/rules/import", effect="block", text=senders)
    keep_delivering(lone_server)
    console = open_console(lone_server, "Rules")
    mouse = console.page.mouse

    def slow_double_click(name, outcome):
        """The page has changed between its halves."""
        console.button(name).hover()
        for clicks in (1, 2):
            mouse.down(click_count=clicks)
            mouse.up(click_count=clicks)
            expect(console.outcome).to_contain_text(outcome)
            console.settle()

    slow_double_click("Delete rule 25", "Deleted rule 25")
    expect(console.main.locator("button:hover")).to_have_text("Delete")
    console.fill("Mail from", "d.example")
    console.confirm("Add the rule", "Added rule 31: allow d.example for everyone.")
    slow_double_click("Undo", "Undone: deleted 1 rule.")
    expect(console.button("Undo")).to_have_count(0)
    console.go("Rules")
    assert lone_server.call("GET", "/admin/rules")["total"] == 29


def test_buttons_are_within_reach_of_1000_rules_and_300_recipients(lone_server, open_console):
    senders = "\n".join(f"shop{number}.example" for number in range(1000))
    lone_server.call("POST", "/admin/rules/import", effect="block", text=senders)
    deliver(lone_server, mail("To all", 1), *(f"user{number}@site.example" for number in range(300)))
    console = open_console(lone_server, "Rules", viewport={"width": 1100, "height": 700})
    expect(console.button("Import a list…")).to_be_in_viewport()
    assert console.tabs_to(console.button("Import a list…")) < 10

    console.confirm("Delete rule 960", "Deleted rule 960: block shop959.example for everyone.")
    expect(console.button("Delete rule 959")).to_be_in_viewport()
    expect(console.button("Undo")).to_be_in_viewport()
    assert console.tabs_to(console.button("Undo")) == 1
    console.page.keyboard.press("Enter")
    eventually(lambda: lone_server.call("GET", "/admin/rules")["total"] == 1000)

    console.go("Deliveries")
    console.follow("To all", "To all")
    expect(console.button("Block this sender")).to_be_in_viewport()
    expect(console.button("This is spam")).to_be_in_viewport()
    expect(console.card("Each recipient")).not_to_contain_text("user299@site.example")
    console.press("Show all 300")
    expect(console.card("Each recipient")).to_contain_text("user299@site.example")
