import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

CHANGE, CHANGED = "Change the policy…", "The policy is changed."
NO_SECOND_CHANCE = "Blocked mail never reaches its reader"


def policy(server):
    return server.call("GET", "/admin/status")["policy"]


def test_the_policy_is_checked_at_once_and_changed_only_where_it_was_edited(server, open_console):
    console = open_console(server, "Settings")
    console.tolerated.append("422")

    def expect_refusal(words):
        console.press(CHANGE)
        expect(console.dialog.get_by_role("alert")).to_contain_text(words)
        expect(console.button("Confirm")).to_be_disabled()
        console.press("Cancel")

    console.fill("Flag threshold", "0.9")
    console.choose("Blocking", "From a fixed threshold")
    console.fill("Block threshold", "0.8")
    expect_refusal("Block threshold 0.8 is below flag threshold 0.9")
    console.fill("Block threshold", "0.99")
    console.fill("Decay", "0")
    expect_refusal("Decay must be above 0")
    console.fill("Decay", "1")
    console.field("Self-learning").uncheck()
    console.press(CHANGE)
    expect(console.dialog).to_contain_text(NO_SECOND_CHANCE)
    server.call("PATCH", "/admin/policy", learning=False)
    console.confirm("Apply", CHANGED)
    wanted = {"threshold": 0.9, "block_threshold": 0.99, "self_learning": False, "learning": False}
    assert wanted.items() <= policy(server).items()
    expect(console.field("Learning")).not_to_be_checked()

    console.fill("Flag threshold", "")
    console.choose("Blocking", "Off")
    console.press(CHANGE)
    console.confirm("Apply", CHANGED)
    assert (policy(server)["threshold"], policy(server)["block_threshold"]) == (None, None)
    console.go("History")
    expect(console.main).to_contain_text("Flag threshold: 0.9 → automatic; Block threshold: 0.99 → off")


def test_the_budget_shows_the_threshold_that_it_comes_to(lone_server, open_console):
    before = lone_server.call("GET", "/admin/status")
    console = open_console(lone_server)
    expect(console.card("Threshold")).to_contain_text(
        f"The threshold is {before['threshold']}. It rests on {before['threshold_rests_on']}."
    )
    console.go("Settings")
    console.fill("False positive budget", "0.01")
    console.press(CHANGE)
    expect(console.dialog).to_contain_text("A lower threshold flags more good mail")
    promised = console.dialog.get_by_text("The threshold is").text_content()
    console.confirm("Apply", CHANGED)
    assert f"The threshold is {lone_server.call('GET', '/admin/status')['threshold']}." in promised
    expect(console.card("Policy")).to_contain_text(promised)


def test_blocking_is_warned_of_when_it_is_set_and_when_it_begins(lone_server, open_console):
    lone_server.call("PATCH", "/admin/policy", shadow=True)
    console = open_console(lone_server, "Settings")
    console.choose("Blocking", "From a fixed threshold")
    console.fill("Block threshold", "0.5")
    console.press(CHANGE)
    expect(console.dialog).to_contain_text("all that the score flags is blocked")
    console.press("Cancel")
    console.choose("Blocking", "Automatic (recommended, if you block)")
    console.press(CHANGE)
    expect(console.dialog).to_contain_text(f"once mail is acted on. {NO_SECOND_CHANCE}")
    console.confirm("Apply", CHANGED)
    expect(console.status).not_to_contain_text("Blocking")

    console.field("Shadow mode").uncheck()
    console.press(CHANGE)
    expect(console.dialog).to_contain_text(f"at once. {NO_SECOND_CHANCE}")
    console.confirm("Apply", CHANGED)
    expect(console.status).to_contain_text("Blocking")
    console.go("Overview")
    blocked_from = lone_server.call("GET", "/admin/status")["block_threshold"]
    expect(console.card("Threshold")).to_contain_text(f"Mail is blocked from {blocked_from}.")


def test_the_form_follows_another_operator_and_keeps_what_was_typed(server, open_console):
    server.call("PATCH", "/admin/policy", shadow=True)
    console = open_console(server, "Settings")
    expect(console.field("Shadow mode")).to_be_checked()
    server.call("PATCH", "/admin/policy", shadow=False)
    console.press(CHANGE)
    expect(console.dialog).to_contain_text("Changed elsewhere in the meantime. Shadow mode: on → off.")
    console.press("Cancel")
    expect(console.field("Shadow mode")).not_to_be_checked()

    console.fill("Decay", "0.9995")
    server.call("PATCH", "/admin/policy", shadow=True)
    console.look_again()
    expect(console.field("Shadow mode")).to_be_checked()
    expect(console.field("Decay")).to_be_focused()
    console.fill("Spam prior", "0.9999")
    console.go("History")
    console.go("Settings")
    console.press("Set the prior…")
    expect(console.dialog).to_contain_text("From 0.5 to 0.9999:")
    console.confirm("Apply", "The prior is 0.9999.")
    expect(console.field("Decay")).to_have_value("0.9995")
    console.press("Discard edits")
    expect(console.field("Decay")).to_have_value(f"{policy(server)['decay']:g}")


def test_the_prior_is_set_and_reset_by_keyboard_alone(lone_server, open_console):
    console = open_console(lone_server, "Settings")
    keyboard = console.page.keyboard

    def apply(outcome):
        console.tabs_to(console.button("Apply"))
        keyboard.press("Enter")
        console.expect_outcome(outcome)

    console.tabs_to(console.field("Spam prior"))
    keyboard.type("0.2\n")
    expect(console.dialog).to_contain_text("log odds move by −1.39")
    keyboard.press("Escape")
    expect(console.field("Spam prior")).to_be_focused()
    assert not lone_server.call("GET", "/prior")["overridden"]
    keyboard.press("Enter")
    apply("The prior is 0.2.")
    assert lone_server.call("GET", "/prior")["spam_prior"] == 0.2
    console.tabs_to(console.button("Use the model’s own…"))
    keyboard.press("Enter")
    apply("The prior is 0.5.")
    assert not lone_server.call("GET", "/prior")["overridden"]


def test_escape_closes_a_dialog_whose_change_failed(lone_server, open_console, keep_delivering):
    keep_delivering(lone_server)
    console = open_console(lone_server, "Settings")
    console.tolerated.append("net::ERR_")
    console.field("Shadow mode").check()
    console.press(CHANGE)
    expect(console.button("Apply")).to_be_enabled()
    console.page.route("**/admin/policy", lambda route: route.abort())
    console.press("Apply")
    expect(console.dialog.get_by_role("alert")).to_contain_text("does not answer")
    console.page.keyboard.press("Escape")
    expect(console.dialog).to_have_count(0)
