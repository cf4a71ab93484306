"""Markup and very long words, on every page and in every dialog."""

import pytest
from playwright.sync_api import expect

from bayesgate.model import Model, ModelSettings, dump_table
from bayesgate.tokens.keys import keys_of

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)><marquee>\"'&amp;#?+%" + "W" * 150
NAME = f"x{MARKUP}".lower()  # as reporters and recipients are folded


def table_with_markup():
    """No message gives such a token, but an imported table may hold one."""
    model, lines = Model(ModelSettings()), f"{MARKUP}\n".encode()
    model.table.append(keys_of(lines), lines)
    model.table.counts[0], model.size = (1, 9, 1, 9), 1
    return b"".join(dump_table(model, {"sources": [MARKUP, {"odd": None}], MARKUP: MARKUP}))


@pytest.mark.parametrize(("width", "colours"), [(320, "dark"), (900, "light"), (1280, "light")])
def test_it_stays_text_and_nothing_scrolls_sideways(open_console, start_server, width, colours):
    server = start_server("--no-starter", reporter_daily_cap=1, enforce_after=0)
    for number in range(100):
        report = {"subject": MARKUP, "text": f"note {number}", "label": "spam", "reporter": NAME}
        server.relay.post("/feedback", json=report).raise_for_status()
    server.call("POST", "/admin/rules", effect="block", sender=f"{'w' * 60}.example", note=MARKUP)
    raw = f'From: "{MARKUP.replace(chr(34), "")}" <a@{"w" * 60}.example>\nSubject: {MARKUP}\n\nnote'
    server.call("POST", "/score", raw=raw, recipient=[f"<b>{NAME}@site.example", "bo"], queue_id=MARKUP)
    server.call("POST", "/score", raw=f"Subject: re {MARKUP}\n\nhello", recipient=f"<b>{NAME}@site.example")
    server.admin.post("/admin/models/import", content=table_with_markup()).raise_for_status()
    console = open_console(server, viewport={"width": width, "height": 700}, color_scheme=colours)

    def check(part, text=MARKUP):
        expect(part).to_contain_text(text)
        expect(console.page.locator("marquee, img[src=x]")).to_have_count(0)
        overflows = "boxes => boxes.map(box => box.scrollWidth - box.clientWidth)"
        assert set(console.page.locator("html, dialog, section").evaluate_all(overflows)) == {0}

    def check_dialog(opener, text=MARKUP):
        console.press(opener)
        check(console.dialog, text)
        console.page.keyboard.press("Escape")

    check(console.main, f"{NAME} junked 100 messages")
    console.go("Deliveries")
    check(console.card("Messages"))
    console.follow(MARKUP, MARKUP)
    check(console.card("Verdict"), "Rule 1 blocked this sender")
    check(console.card("Each recipient"), "<b>x<img")
    console.go("Rules")
    check(console.main)
    console.tolerated.append("422")
    console.press("Import a list…")
    console.page.get_by_role("textbox", name="List", exact=True).fill(MARKUP)
    check(console.dialog.get_by_role("alert"), "line 1")
    console.press("Cancel")
    console.go("Versions")
    check(console.main)
    check_dialog("Details of v2")
    check_dialog("Activate v2", "knows too little")
    console.page.get_by_role("combobox", name="To").select_option("v2")
    check_dialog("Compare")
    console.go("Explain")
    console.fill("Message", f"Subject: {MARKUP}\n\n{MARKUP}")
    console.press("Score")
    check(console.card("Verdict"), "subject:")
    console.go("Settings")
    console.fill("Flag threshold", "1")
    check_dialog("Change the policy…", f"re {MARKUP}")
    console.go("Reporters")
    check(console.card("Held reports"), NAME)
    check_dialog(f"Accept: {NAME}", f"99 as spam from {NAME}")
    console.card("Held reports").get_by_role("link").click()
    check(console.main, f"Reports from {NAME}")
    console.press("Revoke…")
    expect(console.dialog).to_contain_text("Busiest days")
    check(console.dialog, "100 reports would be revoked")
    console.confirm("Revoke 100 reports", f"Revoked 100 reports from {NAME}.")
    check(console.page.get_by_role("status"), NAME)
    console.go("History")
    check(console.main)
