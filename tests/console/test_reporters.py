import sqlite3
from contextlib import closing
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.console.mail import ANN, VENDOR, mail
from tests.harness import eventually
from tests.service.sample_mail import deliver, message, report, scores, teach

pytestmark = pytest.mark.slow

CARELESS, CAREFUL = "accounts@example.org", "support@example.org"


def junk(server, numbers, reporter=CARELESS):
    for number in numbers:
        sent = {"text": message("ham", number), "label": "spam", "reporter": reporter}
        server.relay.post("/feedback", json=sent).raise_for_status()


def total(server, **which):
    return server.call("GET", "/admin/feedback", **which)["total"]


def backdate(server, receipt, moment):
    with closing(sqlite3.connect(server.store / "ledger.sqlite", timeout=60)) as db, db:
        db.execute("UPDATE ledger SET at = ? WHERE revision = ?", (moment.timestamp(), receipt["id"]))


def test_fridays_flood_heads_the_first_page_on_monday_and_two_clicks_undo_it(server, open_console):
    teach(server, range(5), reporter=CAREFUL)
    junk(server, range(500, 530), CAREFUL)
    before = scores(server)
    junk(server, range(100, 400))
    flooded = scores(server)
    assert flooded != pytest.approx(before, abs=0.1)

    console = open_console(server, "History")
    console.page.clock.set_fixed_time(datetime.now() + timedelta(days=3))
    console.go("Overview")
    expect(console.main.get_by_text(f"{CARELESS} junked 300 messages")).to_be_in_viewport()
    expect(console.main).to_contain_text("The typical reporter junked 35.")
    expect(console.status).to_contain_text("50 held")
    console.press(f"Review and revoke: {CARELESS}")
    expect(console.dialog).to_contain_text("300 reports would be revoked")
    assert total(server, status="revoked") == 0
    console.confirm("Revoke 300 reports", f"Revoked 300 reports from {CARELESS}.")

    eventually(lambda: scores(server) == pytest.approx(before, abs=1e-6))
    expect(console.main).not_to_contain_text("junked 300")
    expect(console.status).not_to_contain_text("held")
    console.go("History")
    expect(console.main).to_contain_text(f"Revoked 300 reports (50 held) from {CARELESS}")

    console.main.get_by_role("button", name="Undo revision").click()
    expect(console.dialog.get_by_role("heading").first).to_contain_text(f"reports from {CARELESS}")
    expect(console.dialog).to_contain_text("50 of them would be held again")
    console.confirm("Reinstate 300 reports", f"Reinstated 300 reports from {CARELESS}.")
    eventually(lambda: scores(server) == pytest.approx(flooded, abs=1e-6))
    expect(console.main.get_by_role("row").nth(1)).to_contain_text("Reinstated 300 reports")
    console.main.get_by_role("button", name="Undo revision").click()
    expect(console.dialog).to_contain_text("None of these reports is revoked now.")


def test_who_calls_much_spam_good_is_named_and_the_reports_can_be_reviewed(lone_server, open_console):
    teach(lone_server, range(5), reporter=CAREFUL)
    for number in range(100, 200):
        last = report(lone_server, mail(f"Prize {number}", number), "ham", CARELESS)
    console = open_console(lone_server)
    expect(console.main).to_contain_text(f"{CARELESS} reported 100 messages as good")
    console.press(f"Review and revoke: {CARELESS}")
    expect(console.row(console.card("The reports"), "Prize 199")).to_have_text(f"Prize 199{VENDOR}good")
    console.follow("See them all", f"Reports from {CARELESS}")
    console.press(f"Revoke report {last['id']}")
    console.confirm("Revoke 1 report", f"Revoked 1 report from {CARELESS}.")
    expect(console.row(console.main, "Prize 199")).to_contain_text("revoked")


def test_equally_busy_reporters_raise_no_alarm(lone_server, open_console):
    junk(lone_server, range(100))
    junk(lone_server, range(30), CAREFUL)
    console = open_console(lone_server, "Reporters")
    listed = console.card("Reports of the last 7 days")
    expect(listed.get_by_role("row")).to_contain_text(["Reporter", CARELESS, CAREFUL])
    expect(console.main).not_to_contain_text("Review and revoke")
    console.fill("Find a reporter", "SUPP")
    expect(listed.get_by_role("row")).to_contain_text(["Reporter", CAREFUL])
    expect(listed).not_to_contain_text(CARELESS)


def test_picking_a_day_revokes_that_local_day_to_the_microsecond(lone_server, open_console):
    today = datetime.now(ZoneInfo("Asia/Shanghai")).replace(hour=0, minute=0, second=0, microsecond=0)
    start, end, tick = today - timedelta(days=3), today - timedelta(days=2), timedelta(microseconds=1)
    reports = [lone_server.report(message("ham", number), "spam", reporter=CARELESS) for number in range(4)]
    for each, moment in zip(reports, (start - tick, start, end - tick, end), strict=True):
        backdate(lone_server, each, moment)

    console = open_console(lone_server, "Reporters")
    console.press(f"Revoke: {CARELESS}")
    expect(console.button("Revoke 4 reports")).to_be_enabled()
    console.dialog.get_by_role("button", name=f"{start:%a} {start.day} {start:%b}").click()
    expect(console.dialog).to_contain_text("Left out: 2 reports outside this range.")
    console.confirm("Revoke 2 reports", f"Revoked 2 reports from {CARELESS}.")
    revoked = lone_server.call("GET", "/admin/feedback", status="revoked")["reports"]
    assert {each["id"] for each in revoked} == {reports[1]["id"], reports[2]["id"]}


def test_a_range_that_is_empty_backwards_or_half_typed_cannot_be_confirmed(lone_server, open_console):
    teach(lone_server, range(2), reporter=CAREFUL)
    console = open_console(lone_server, "Reporters")

    def expect_refusal(words):
        expect(console.dialog).to_contain_text(words)
        expect(console.button("Confirm")).to_be_disabled()

    console.press("Revoke by time…")
    expect_refusal("Say from when")
    console.fill("From", "2020-01-02T00:00")
    expect(console.button("Revoke 4 reports")).to_be_enabled()
    console.field("To").press("1")
    expect_refusal("Complete the date")
    console.fill("To", "2020-01-01T00:00")
    expect_refusal("ends before it begins")
    console.fill("To", "2020-01-03T00:00")
    expect_refusal("holds no report")
    console.fill("To", "2999-01-01T00:00")
    console.confirm("Revoke 4 reports", "Revoked 4 reports from everyone.")


def test_revoking_the_unnamed_spares_the_named(server, open_console):
    teach(server, [0])
    teach(server, [1], reporter=CAREFUL)
    console = open_console(server, "Reporters")
    console.press("Revoke: unnamed reporters")
    console.confirm("Revoke 2 reports", "Revoked 2 reports from unnamed reporters.")
    assert total(server, status="revoked") == total(server, reporter="") == 2


def test_held_reports_are_accepted_or_discarded_and_only_those_that_were_shown(server, open_console):
    junk(server, [0])
    server.call("PATCH", "/admin/policy", learning=False)
    junk(server, range(1, 4))
    teach(server, [10], reporter=CAREFUL)
    teach(server, [11])
    console = open_console(server, "Reporters")

    console.press(f"Discard: {CARELESS}")
    console.confirm("Discard 3 reports", f"Discarded 3 held reports from {CARELESS}.")
    assert total(server, reporter=CARELESS, status="learned") == 1

    console.press(f"Accept: {CAREFUL}")
    expect(console.dialog).to_contain_text("2 reports would be learned")
    teach(server, [12], reporter=CAREFUL)
    console.confirm("Accept 2 reports", f"Accepted 2 reports from {CAREFUL}.")
    assert (total(server, status="accepted"), total(server, status="held")) == (2, 4)

    console.press("Accept everyone’s…")
    console.confirm("Accept 4 reports", "Accepted 4 reports from everyone.")
    expect(console.card("Held reports")).to_contain_text("No report is held.")
    console.go("History")
    expect(console.main).to_contain_text(f"Discarded 3 held reports from {CARELESS}")


def test_accepting_everyones_warns_of_spam_that_is_not_the_busiest_reporters(server, open_console):
    server.call("PATCH", "/admin/policy", learning=False)
    junk(server, range(2))
    for number in range(10, 13):
        server.report(message("ham", number), "ham", reporter=CAREFUL)
    console = open_console(server, "Reporters")
    console.press("Accept everyone’s…")
    expect(console.dialog).to_contain_text(f"They include 2 as spam from {CARELESS}.")


def test_a_revoke_that_finds_nothing_left_is_no_success(server, open_console):
    junk(server, range(2))
    console = open_console(server, "Reporters")
    console.press(f"Revoke: {CARELESS}")
    expect(console.button("Revoke 2 reports")).to_be_enabled()
    server.call("POST", "/admin/feedback/revoke", reporter=CARELESS)
    console.press("Revoke 2 reports")
    expect(console.dialog.get_by_role("alert")).to_contain_text("Nothing was revoked")
    expect(console.page.locator("#outcome")).to_be_empty()


def test_the_services_own_learning_is_no_reporter_and_can_be_revoked(lone_server, open_console):
    teach(lone_server, range(3), reporter=CAREFUL)
    for number in range(100, 103):
        text = " ".join(message("ham", number + 10 * part) for part in range(4))
        deliver(lone_server, mail(f"Minutes {number}", number, text=text), ANN)
    console = open_console(lone_server, "Deliveries")
    expect(console.main.get_by_text("self-learned as good")).to_have_count(3)
    console.follow("Minutes 100", "Minutes 100")
    expect(console.card("Reports")).to_contain_text("The service learned it by itself, as good.")
    console.go("Reporters")
    expect(console.card("Self-learning")).to_contain_text("learned 3 good messages and 0 spam")
    expect(console.card("Reports of the last 7 days").get_by_role("row")).to_contain_text(
        ["Reporter", CAREFUL]
    )
    expect(console.card("Reports of the last 7 days")).not_to_contain_text("self")
    console.press("Revoke: the service itself")
    console.confirm("Revoke 3 reports", "Revoked 3 reports from the service itself.")
    assert total(lone_server, reporter="(self)", status="revoked") == 3

    expect(console.card("Self-learning")).not_to_contain_text("is off")
    lone_server.call("PATCH", "/admin/policy", self_learning=False)
    console.go("Reporters")
    expect(console.card("Self-learning")).to_contain_text("Self-learning is off.")
