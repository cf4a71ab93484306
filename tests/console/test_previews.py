"""Each preview says what its change would do to the site's recent mail."""

import pytest
from playwright.sync_api import expect

from tests.console.mail import ANN, begin_filtering, deliver_usual_mail
from tests.service.sample_mail import teach

pytestmark = pytest.mark.slow

USUAL = range(1000, 1012)  # eight good messages, and four spam


def test_a_revoke_that_stops_filtering_says_so_and_its_undo_shows_the_way_back(start_empty, open_console):
    server = start_empty(enforce_after=2, threshold=0.7)
    teach(server, range(8), reporter=ANN)
    deliver_usual_mail(server, USUAL)
    console = open_console(server, "Reporters")
    console.press(f"Revoke: {ANN}")
    expect(console.dialog).to_contain_text("Filtering would stop")
    expect(console.dialog).not_to_contain_text("`")
    expect(console.recent_mail).to_contain_text("4 would be newly let through")
    console.confirm("Revoke 16 reports", f"Revoked 16 reports from {ANN}.")
    expect(console.status).to_contain_text("Not enforcing")
    console.go("History")
    console.main.get_by_role("button", name="Undo revision").click()
    expect(console.recent_mail).to_contain_text("4 would be newly flagged")
    console.follow("Bonus 1011", "Bonus 1011")


def test_a_rollback_shows_what_it_lets_through_and_which_reports_it_dropped(lone_server, open_console):
    lone_server.call("PATCH", "/admin/policy", threshold=0.7)
    teach(lone_server, range(8), reporter=ANN)
    deliver_usual_mail(lone_server, USUAL)
    console = open_console(lone_server, "Versions")
    console.press("Roll back…")
    expect(console.row(console.recent_mail, "Bonus 1011")).to_contain_text("FlaggedAccepted")
    console.confirm("Roll back to v1", "Rolled back to v1.")
    console.go("Reporters")
    console.follow(ANN, f"Reports from {ANN}")
    expect(console.main.locator("[data-title=Status]")).to_contain_text(["dropped"] * 16)


def test_a_threshold_of_1_is_warned_of_and_is_not_called_enforcing(server, open_console):
    begin_filtering(server)
    deliver_usual_mail(server, USUAL)
    console = open_console(server, "Settings")
    console.fill("Flag threshold", "1")
    console.press("Change the policy…")
    expect(console.dialog).to_contain_text("Filtering would stop")
    expect(console.recent_mail).to_contain_text("4 would be newly let through")
    console.confirm("Apply", "The policy is changed.")
    expect(console.status.locator("> *")).to_have_text(["v1 is live", "Flags nothing"])
    console.go("Overview")
    expect(console.main).to_contain_text("No score is flagged.")


def test_a_prior_shows_the_good_mail_that_it_blocks_and_then_stays_in_view(lone_server, open_console):
    begin_filtering(lone_server)
    lone_server.call("PATCH", "/admin/policy", block_threshold=0.8)
    deliver_usual_mail(lone_server, USUAL)
    console = open_console(lone_server, "Settings")
    console.fill("Spam prior", "0.999999999999")
    console.press("Set the prior…")
    expect(console.dialog).to_contain_text("8 of 12 recent messages would newly be blocked")
    expect(console.row(console.recent_mail, "Minutes 1010")).to_contain_text("AcceptedBlocked")
    assert not lone_server.call("GET", "/prior")["overridden"]
    console.confirm("Apply", "The prior is 0.999999999999.")
    console.go("Overview")
    expect(console.status).to_contain_text("Prior set")
    expect(console.main).to_contain_text("The prior is set to")
