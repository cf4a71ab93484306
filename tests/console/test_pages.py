import re

import pytest
from playwright.sync_api import expect

from bayesgate.runtime.polling import Following
from bayesgate.runtime.service import Service
from bayesgate.scoring.classifier import GTUBE
from tests.console.mail import ANN, begin_filtering, deliver_usual_mail, mail
from tests.harness import eventually
from tests.service.sample_mail import message, teach

pytestmark = pytest.mark.slow


def wait_for_count(server, scored):
    """Another node's counts reach the database within a few seconds."""
    node = getattr(server, "console_node", server)
    eventually(lambda: sum(each["scored"] for each in node.call("GET", "/admin/stats")["versions"]) == scored)


def test_a_new_store_says_what_is_missing_and_why_its_pages_are_empty(open_console, start_server):
    server = start_server(shadow=True, learning=False)
    console = open_console(server)
    expect(console.status.locator("> *")).to_have_text(
        ["v1 is live", "Not enforcing", "Shadow mode", "Learning off"]
    )
    expect(console.main).to_contain_text(server.call("GET", "/admin/status")["notice"].replace("`", ""))
    expect(console.main.locator("code").first).to_contain_text("bayesgate train")
    expect(console.card("Traffic")).to_contain_text("No mail was scored in the last 7 days.")
    console.press("24 hours")
    expect(console.card("Busiest reporters")).to_contain_text(
        "Nobody reported a message in the last 24 hours."
    )


def test_the_overview_plots_each_versions_rates_and_keeps_them_fresh(server, open_console):
    console = open_console(server, "History")
    server.call("PATCH", "/admin/policy", threshold=0.7)
    teach(server, range(10))
    server.call("POST", "/admin/models")
    for number, label in enumerate(["spam", "ham", "ham", "ham"]):
        server.score(message(label, 100 + number))
    assert server.report(message("spam", 100), "ham")["spam_probability_before"] > 0.7
    wait_for_count(server, 4)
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
    assert (sum(counts[:5]), sum(counts[5:])) == (3, 1)
    expect(console.card("Scores").locator(".threshold")).to_have_attribute("x1", "50%")

    server.score("one more")
    wait_for_count(server, 5)
    console.page.clock.fast_forward(31_000)
    expect(totals.nth(1)).to_have_text("5")


def test_a_pasted_message_shows_the_words_behind_its_score(lone_server, open_console):
    lone_server.report("casino 发票", "spam", subject="jackpot")
    lone_server.report("agenda", "ham")
    console = open_console(lone_server, "Explain")
    console.tolerated.append("422")

    def expect_verdict(verdict):
        console.press("Score")
        expect(console.card("Verdict")).to_contain_text(f"{verdict['spam_probability']:.3f}")
        assert verdict["evidence"]
        for each in verdict["evidence"]:
            weight = f"{each['weight']:+.2f}".replace("-", "−")
            expect(console.row(console.main, each["token"]).filter(has_text=weight).first).to_be_visible()

    console.fill("Message", " ")
    console.press("Score")
    expect(console.main.get_by_role("alert")).to_contain_text("the message is empty")
    raw = "Subject: jackpot\nContent-Transfer-Encoding: base64\n\nYWdlbmRh\n"
    console.fill("Message", raw)
    expect_verdict(lone_server.call("POST", "/score", raw=raw, explain=10))
    console.field("Plain text").check()
    console.fill("Subject", "jackpot")
    console.fill("Message", "casino: 发票")
    expect_verdict(lone_server.score("casino: 发票", subject="jackpot", explain=10))


def test_the_newest_pasted_message_gets_the_answer(lone_server, open_console):
    console = open_console(lone_server, "Explain")
    slow_answers = console.hold("**/score")
    console.fill("Message", GTUBE.decode())
    console.press("Score")
    console.page.get_by_role("textbox", name="Message").fill("hello")
    console.press("Score")
    expect(console.card("Verdict")).to_contain_text("Accepted")
    console.release(slow_answers)
    expect(console.card("Verdict")).not_to_contain_text("GTUBE")


def test_explain_names_its_evidence_and_never_rounds_onto_the_threshold(lone_server, open_console):
    raw = "From: a@shop.example\nContent-Type: text/html\n\nhello <p style='display:none'>jackpot now</p>"
    lone_server.call("POST", "/feedback", raw=raw, label="spam")
    lone_server.report("agenda", "ham")
    lone_server.call("PATCH", "/admin/policy", threshold=0.7)
    console = open_console(lone_server, "Explain")
    verdict = console.card("Verdict")

    def explain(text):
        console.page.get_by_role("textbox", name="Message").fill(text)
        console.press("Score")

    explain(raw)
    expect(verdict).to_contain_text("hidden:jackpot hidden from the reader")
    expect(verdict).to_contain_text("from:shop.example in From")
    explain(GTUBE.decode())
    expect(verdict).to_contain_text("It holds GTUBE")
    lone_server.call("PUT", "/prior", spam_prior=0.6998)
    explain("unknown")
    expect(verdict).to_contain_text("0.6998Accepted")

    console.go("History")
    console.go("Explain")
    expect(console.page.get_by_role("textbox", name="Message")).to_have_value("unknown")
    expect(verdict).to_contain_text("0.6998")
    assert sum(each["scored"] for each in lone_server.call("GET", "/admin/stats")["versions"]) == 0


def test_mail_that_shadow_mode_accepted_is_not_counted_as_blocked(lone_server, open_console):
    begin_filtering(lone_server)
    lone_server.call("PATCH", "/admin/policy", shadow=True, block_threshold=0.8)
    deliver_usual_mail(lone_server, range(1000, 1006))
    totals = open_console(lone_server).card("Totals by version")
    expect(totals.locator("[data-title='Not acted on']")).to_have_text("233.3%")
    expect(totals).not_to_contain_text("Blocked")


def test_a_gateway_that_sends_no_token_is_noticed(lone_server, open_console, keep_delivering):
    keep_delivering(lone_server)
    console = open_console(lone_server)
    expect(console.main).not_to_contain_text("no token")
    lone_server.http.post("/score", content=mail("Hello", 1), params={"recipient": ANN}).raise_for_status()
    console.look_again()
    expect(console.main).to_contain_text("A gateway sends no token. 1 delivery came without one")


def test_a_node_in_trouble_says_so(lone_server, open_console, monkeypatch):
    stuck = Following(trouble="the table of v7 is damaged", is_stuck=True)
    monkeypatch.setattr(Service, "following", property(lambda _: stuck, lambda *_: None), raising=False)
    console = open_console(lone_server)
    expect(console.status).to_contain_text("Node in trouble")
    expect(console.main).to_contain_text("It reports: the table of v7 is damaged.")


def test_the_history_pages_back_to_the_first_change(lone_server, open_console):
    for step in range(1, 51):
        lone_server.call("PUT", "/prior", spam_prior=step / 100)
    lone_server.call("POST", "/admin/decay", factor=0.9)
    console = open_console(lone_server, "History")
    expect(console.main.get_by_role("row").nth(1)).to_contain_text("Multiplied all counts by 0.9")
    expect(console.main.get_by_role("row").nth(2)).to_contain_text("Prior: 0.49 → 0.5")
    expect(console.main).not_to_contain_text("Added v1")
    console.press("Show older")
    expect(console.main.get_by_role("row")).to_have_count(53)
    expect(console.main.get_by_role("row").last).to_contain_text("Added v1")
    expect(console.button("Show older")).to_have_count(0)


def test_the_history_says_that_a_person_was_erased(lone_server, open_console):
    lone_server.call("POST", "/admin/rules", effect="block", sender="shop.example", recipient=ANN)
    lone_server.report("jackpot", "spam", reporter=ANN)
    lone_server.call("POST", "/admin/erase", address=ANN)
    console = open_console(lone_server, "History")
    expect(console.main).to_contain_text("Erased a person: 0 deliveries, 1 report and 1 rule")
    expect(console.main).to_contain_text("rules that have since been erased")
    expect(console.main).not_to_contain_text(ANN)
