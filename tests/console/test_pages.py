import re

from playwright.sync_api import expect

from tests.service.sample_mail import message, teach


def test_a_new_store_says_what_is_missing_and_why_its_pages_are_empty(open_console, start_server):
    server = start_server(shadow=True, learning=False)
    console = open_console(server)
    expect(console.standing.locator("> *")).to_have_text(
        ["v1 is live", "Not enforcing", "Shadow mode", "Learning off"]
    )
    expect(console.main).to_contain_text(server.call("GET", "/admin/status")["notice"])
    expect(console.card("Traffic")).to_contain_text("No mail was scored in the last 7 days.")
    console.press("24 hours")
    expect(console.card("Busiest reporters")).to_contain_text(
        "Nobody reported a message in the last 24 hours."
    )


def test_the_overview_plots_each_versions_rates_and_keeps_them_fresh(server, open_console):
    console = open_console(server, "History")
    teach(server, range(10))
    server.call("POST", "/admin/models")
    for number, label in enumerate(["spam", "ham", "ham", "ham"]):
        server.score(message(label, 100 + number))
    assert server.report(message("spam", 100), "ham")["spam_probability_before"] > 0.7
    console.page.clock.install()
    console.page.reload()
    console.go("Overview")

    totals = console.row(console.card("Totals by version"), "v2").get_by_role("cell")
    expect(totals).to_have_text(["v2", "4", "125%", "125%", "00%", "1"])
    for title in ("Flagged", "False positives"):
        point = console.card(title).locator("circle")
        expect(point).to_have_text(re.compile(r"^v2, from .*: 25%, 1 of 4$"))
        expect(console.card(title).locator("text").nth(2)).to_have_text("30%")
        assert round(float(point.get_attribute("cy").rstrip("%"))) == round(100 * (1 - 25 / 30))
    bars = console.card("Scores").locator("rect").all_text_contents()
    counts = [int(re.search(r": (\d+) of 4", bar)[1]) for bar in bars]
    assert (sum(counts[:7]), sum(counts[7:])) == (3, 1)

    server.score("one more")
    console.page.clock.fast_forward(31_000)
    expect(totals.nth(1)).to_have_text("5")


def test_the_policy_is_changed_only_where_it_was_edited(server, open_console):
    console = open_console(server, "Settings")
    console.tolerated.append("422")
    server.call("PATCH", "/admin/policy", learning=False)
    console.fill("Flag threshold", "0.9")
    console.fill("Block threshold", "0.8")
    console.field("Shadow mode").check()
    console.press("Change the policy…")
    console.press("Apply")
    expect(console.dialog.get_by_role("alert")).to_contain_text("is below threshold")
    console.press("Cancel")
    console.fill("Block threshold", "0.99")
    console.press("Change the policy…")
    console.confirm("Apply", "The policy is changed.")
    wanted = {"threshold": 0.9, "block_threshold": 0.99, "shadow": True, "learning": False}
    assert wanted.items() <= server.call("GET", "/admin/policy").items()
    expect(console.standing).to_contain_text("Shadow mode")

    console.fill("Block threshold", "")
    console.press("Change the policy…")
    console.confirm("Apply", "The policy is changed.")
    assert server.call("GET", "/admin/policy")["block_threshold"] is None


def test_the_prior_is_set_and_reset_by_keyboard_alone(server, open_console):
    console = open_console(server, "Settings")
    keyboard = console.page.keyboard

    def tab_to(control):
        expect(control).to_be_enabled()
        for _ in range(30):
            keyboard.press("Tab")
            if control.evaluate("control => control === document.activeElement"):
                return
        raise AssertionError("Tab does not reach it")

    def apply(outcome):
        tab_to(console.button("Apply"))
        keyboard.press("Enter")
        console.expect_outcome(outcome)

    tab_to(console.field("Spam prior"))
    keyboard.type("0.2\n")
    expect(console.dialog).to_contain_text("log odds move by −1.39")
    keyboard.press("Escape")
    expect(console.field("Spam prior")).to_be_focused()
    assert not server.call("GET", "/prior")["overridden"]
    keyboard.press("Enter")
    apply("The prior is 0.2.")
    assert server.call("GET", "/prior")["spam_prior"] == 0.2
    tab_to(console.button("Use the model’s own…"))
    keyboard.press("Enter")
    apply("The prior is 0.5.")
    assert not server.call("GET", "/prior")["overridden"]


def test_a_pasted_message_shows_the_words_behind_its_score(server, open_console):
    server.report("casino 发票", "spam", subject="jackpot")
    server.report("agenda", "ham")
    console = open_console(server, "Explain")
    console.tolerated.append("422")

    def expect_verdict(verdict):
        console.press("Score")
        expect(console.card("Verdict")).to_contain_text(f"{verdict['spam_probability']:.3f}")
        assert verdict["evidence"]
        for each in verdict["evidence"]:
            weight = f"{each['weight']:+.2f}".replace("-", "−")
            expect(console.row(console.main, each["token"] + weight)).to_be_visible()

    console.fill("Message", " ")
    console.press("Score")
    expect(console.main.get_by_role("alert")).to_contain_text("the message is empty")
    raw = "Subject: jackpot\nContent-Transfer-Encoding: base64\n\nYWdlbmRh\n"
    console.fill("Message", raw)
    expect_verdict(server.call("POST", "/score", raw=raw, explain=10))
    console.field("Plain text").check()
    console.fill("Subject", "jackpot")
    console.fill("Message", "casino: 发票")
    expect_verdict(server.score("casino: 发票", subject="jackpot", explain=10))


def test_the_history_pages_back_to_the_first_change(server, open_console):
    for step in range(1, 51):
        server.call("PUT", "/prior", spam_prior=step / 100)
    server.call("POST", "/admin/decay", factor=0.9)
    console = open_console(server, "History")
    expect(console.main.get_by_role("row").nth(1)).to_contain_text("Multiplied all counts by 0.9")
    expect(console.main.get_by_role("row").nth(2)).to_contain_text("Prior: 0.49 → 0.5")
    expect(console.main).not_to_contain_text("Added v1")
    console.press("Show older")
    expect(console.main.get_by_role("row")).to_have_count(53)
    expect(console.main.get_by_role("row").last).to_contain_text("Added v1")
    expect(console.button("Show older")).to_have_count(0)
