"""Markup and very long words, on every page and in every dialog."""

import pytest
from playwright.sync_api import expect

from bayesgate.model import Model, ModelSettings, dump_table
from bayesgate.tokens.keys import keys_of

MARKUP = "<img src=x onerror=alert(1)><marquee>\"'&amp;#?+%" + "W" * 150


def table_with_markup():
    """No message gives such a token, but an imported table may hold one."""
    model, lines = Model(ModelSettings()), f"{MARKUP}\n".encode()
    model.table.append(keys_of(lines), lines)
    model.table.counts[0], model.size = (1, 9, 1, 9), 1
    return b"".join(dump_table(model, {"sources": [MARKUP, {"odd": None}], MARKUP: MARKUP}))


@pytest.mark.parametrize(("width", "colours"), [(320, "dark"), (900, "light"), (1280, "light")])
def test_it_stays_text_and_nothing_scrolls_sideways(open_console, start_server, width, colours):
    server = start_server("--no-starter", reporter_daily_cap=1)
    for number in range(200):
        report = {"subject": MARKUP, "text": f"note {number}", "label": "spam", "reporter": MARKUP}
        server.relay.post("/feedback", json=report).raise_for_status()
    server.score(MARKUP)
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

    check(console.main, f"{MARKUP} sent 200 reports")
    console.go("Versions")
    check(console.main)
    check_dialog("Details of v2")
    check_dialog("Activate v2", "Not checked")
    console.page.get_by_role("combobox", name="To").select_option("v2")
    check_dialog("Compare")
    console.go("Explain")
    console.fill("Message", f"Subject: {MARKUP}\n\n{MARKUP}")
    console.press("Score")
    check(console.card("Verdict"), "subject:")
    console.go("Settings")
    check(console.main, "Spam prior")
    console.go("Reporters")
    check(console.card("Held reports"))
    check_dialog(f"Accept: {MARKUP}", f"199 as spam from {MARKUP}")
    console.press(f"Revoke: {MARKUP}")
    expect(console.dialog).to_contain_text("Busiest days")
    check(console.dialog, "200 reports would be revoked")
    console.confirm("Revoke 200 reports", f"Revoked 200 reports from {MARKUP}.")
    check(console.page.get_by_role("status"))
    console.go("History")
    check(console.main)
