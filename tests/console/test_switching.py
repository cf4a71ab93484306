import pytest
from playwright.sync_api import expect

from tests.console.mail import deliver_usual_mail
from tests.harness import eventually
from tests.service.sample_mail import scores, teach, train

pytestmark = pytest.mark.slow


def live(server):
    return server.call("GET", "/admin/status")["model_version"]


def save_three(server):
    """v2, v3 and v4, each with more reports than the last."""
    for number in range(3):
        teach(server, [number])
        server.call("POST", "/admin/models")


def test_save_compare_and_inspect(server, open_console):
    server.report("jackpot", "spam")
    console = open_console(server, "Versions")
    console.press("Save the live model…")
    console.confirm("Save", "Saved as v2.")
    expect(console.status).to_contain_text("v2 is live")

    console.press("Compare")
    expect(console.dialog).to_contain_text("Every token weighs the same")
    console.press("Close")
    console.page.get_by_role("combobox", name="From").select_option("v1")
    console.press("Compare")
    moved = server.call("GET", "/admin/models/v1/compare/live")["tokens"]
    after = next(f"{each['after']:+.2f}" for each in moved if each["token"] == "jackpot")
    expect(console.row(console.dialog, "jackpot").get_by_role("cell")).to_have_text(
        ["jackpot", "+0.00", after, after, ""]
    )
    console.press("Close")
    console.press("Details of v2")
    expect(console.dialog).to_contain_text("jackpot")
    expect(console.dialog).to_contain_text('"parent": "v1"')


def test_a_worse_version_shows_its_figures_and_needs_force(server, open_console):
    server.call("PATCH", "/admin/policy", threshold=0.7)
    good = train(server)
    bad = train(server, swapped=True)
    teach(server, range(8))
    deliver_usual_mail(server, range(2000, 2030))
    console = open_console(server, "Versions")

    console.press(f"Activate {good}")
    expect(console.dialog).to_contain_text("It passes, but the trial knows too little.")
    console.field("Keep the reports").check()
    console.dialog.get_by_role("button", name=f"Activate {good}").click()
    console.expect_outcome(f"{good} is live.")
    [sent] = console.sent(f"/admin/models/{good}/activate")
    assert sent == {"keep_feedback": True, "force": False, "expected_switch": 0, "keep_enforcing": True}

    console.press(f"Activate {bad}")
    expect(console.dialog).to_contain_text("It fails the trial.")
    expect(console.row(console.dialog, "Of 8 good").get_by_role("cell")).to_have_text(["Of 8 good", "0", "8"])
    expect(console.recent_mail).to_contain_text("20 would be newly flagged, 10 would be newly let through")
    console.press("Show all 30")
    expect(console.row(console.recent_mail, "Minutes 2000")).to_contain_text("AcceptedFlagged")
    expect(console.button(f"Force {bad}")).to_be_disabled()
    expect(console.field("Activate it anyway")).to_be_in_viewport()
    assert live(server) == good
    console.field("Activate it anyway").check()
    console.confirm(f"Force {bad}", f"{bad} is live.")
    assert live(server) == bad
    console.go("History")
    expect(console.main).to_contain_text(f"Switched to {bad} from {good}, by force")


def test_a_double_click_rolls_back_once_to_where_it_said(server, open_console):
    save_three(server)
    console = open_console(server, "Versions")
    console.press("Roll back…")
    expect(console.dialog).to_contain_text("This lands on v3, in place of v4.")
    assert live(server) == "v4"
    console.button("Roll back to v3").dblclick()
    console.expect_outcome("Rolled back to v3.")
    assert live(server) == "v3"
    assert len(console.sent("/admin/rollback")) == 1


def test_a_retry_after_a_lost_reply_does_not_go_back_twice(server, open_console):
    save_three(server)
    console = open_console(server, "Versions")
    console.tolerated += ["net::ERR_", "409"]
    console.press("Roll back…")
    expect(console.button("Roll back to v3")).to_be_enabled()
    console.page.route("**/admin/rollback", lambda route: (route.fetch(), route.abort()), times=1)
    console.press("Roll back to v3")
    expect(console.dialog).to_contain_text("may have been made all the same")
    console.press("Roll back to v3")
    expect(console.dialog).to_contain_text("already rolled back from v4 to v3")
    console.press("Check again")
    expect(console.dialog).to_contain_text("This lands on v2")
    assert live(server) == "v3"
    console.press("Cancel")
    expect(console.status).to_contain_text("v3 is live")


def test_rolling_back_drops_unsaved_reports_then_goes_on_to_the_start(server, open_console):
    teach(server, [0])
    server.call("POST", "/admin/models")
    saved = scores(server)
    teach(server, [1])
    console = open_console(server, "Versions")
    console.tolerated.append("409")

    console.press("Roll back…")
    expect(console.dialog).to_contain_text("This lands on v2, without what it has learned")
    expect(console.dialog).to_contain_text("The model loses 2 reports.")
    console.confirm("Roll back to v2", "Rolled back to v2.")
    eventually(lambda: scores(server) == pytest.approx(saved))
    console.press("Roll back…")
    console.confirm("Roll back to v1", "Rolled back to v1.")
    console.press("Roll back…")
    expect(console.dialog).to_contain_text("no earlier state")
    expect(console.button("Confirm")).to_be_disabled()


def test_of_two_tabs_only_the_first_rolls_back(server, open_console):
    server.call("POST", f"/admin/models/{train(server)}/activate")
    save_three(server)
    teach(server, [10])
    tabs = [open_console(server, "Versions") for _ in range(2)]
    target = live(server)
    for tab in tabs:
        tab.press("Roll back…")
        expect(tab.button(f"Roll back to {target}")).to_be_enabled()
    first, second = tabs
    first.confirm(f"Roll back to {target}", f"Rolled back to {target}.")
    teach(server, [11])
    with_the_report = scores(server)
    second.tolerated.append("409")
    second.press(f"Roll back to {target}")
    expect(second.dialog.get_by_role("alert")).to_contain_text("already rolled back")
    second.settle()
    expect(second.dialog.locator("button:enabled")).to_have_text(["Check again", "Cancel"])
    assert [each["kind"] for each in server.call("GET", "/admin/history")["history"]].count("rollback") == 1
    assert scores(server) == with_the_report


def test_a_switch_that_stops_filtering_says_so_first(open_console, start_server):
    server = start_server(enforce_after=2)
    teach(server, range(3))
    console = open_console(server, "Versions")
    expect(console.status).to_contain_text("Enforcing")
    for opener in ("Roll back…", "Activate v1"):
        console.press(opener)
        expect(console.dialog).to_contain_text("Filtering would stop")
        expect(console.dialog).to_contain_text("The model loses 6 reports.")
        console.press("Cancel")
    console.press("Activate v1")
    console.field("Keep the reports").check()
    expect(console.dialog).to_contain_text("It keeps 6 reports")
    expect(console.dialog).not_to_contain_text("Filtering would stop")
    console.press("Cancel")
    console.press("Roll back…")
    console.confirm("Roll back to v1", "Rolled back to v1.")
    expect(console.status).to_contain_text("Not enforcing")


def test_a_retried_save_makes_one_version(server, open_console):
    teach(server, [0])
    console = open_console(server, "Versions")
    console.tolerated.append("net::ERR_")
    console.press("Save the live model…")
    console.page.route("**/admin/models", lambda route: (route.fetch(), route.abort()), times=1)
    console.press("Save")
    expect(console.dialog).to_contain_text("may have been made all the same")
    teach(server, [1])
    console.confirm("Save", "It was already saved as v2.")
    assert live(server) == "v2"
