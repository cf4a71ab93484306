import pytest
from playwright.sync_api import expect

from tests.harness import ADMIN_TOKEN, FEEDBACK_TOKEN


def test_the_files_need_no_token_and_come_under_a_strict_policy(start_server):
    server = start_server("--no-starter", score_token="closed")
    for path in ("/console", "/console/", "/console/main.js"):
        reply = server.http.get(path, follow_redirects=True)
        policy = dict(rule.split(" ", 1) for rule in reply.headers["content-security-policy"].split("; "))
        assert (reply.status_code, policy["default-src"], policy["frame-ancestors"]) == (200, *["'none'"] * 2)
        assert set(policy.values()) == {"'none'", "'self'", "'script'"}
    for path in ("/console/absent.js", "/console/routes.py", "/console/..%2Froutes.py"):
        assert server.http.get(path).status_code == 404


def test_only_the_admin_token_signs_in(server, open_console):
    console = open_console(server, token=None)
    console.tolerated += ["401", "403"]
    for token, why in (("wrong", "does not know"), (FEEDBACK_TOKEN, "not the admin"), ("口令", "ASCII")):
        console.sign_in(token)
        expect(console.page.get_by_role("alert")).to_contain_text(why)
        expect(console.main).to_be_hidden()
    console.sign_in(f" {ADMIN_TOKEN} ")
    expect(console.standing).to_contain_text("v1 is live")


def test_the_token_stays_in_its_tab_until_sign_out(server, open_console):
    console = open_console(server, "History")
    console.page.reload()
    expect(console.main).to_contain_text("Added v1")
    other_tab = console.page.context.new_page()
    other_tab.goto(f"{server.url}/console")
    expect(other_tab.get_by_label("Admin token")).to_be_visible()
    assert console.page.context.storage_state() == {"cookies": [], "origins": []}
    assert not any(ADMIN_TOKEN in request.url for request in console.requests)

    console.press("Sign out")
    assert "Added v1" not in console.page.content()
    console.page.reload()
    expect(console.field("Admin token")).to_be_visible()


def test_a_stopped_service_and_a_changed_token_are_explained(server, open_console):
    console = open_console(server)
    console.tolerated += ["net::ERR_", "401"]
    server.kill()
    console.go("Versions")
    expect(console.main).to_contain_text("The service does not answer")
    expect(console.standing).to_have_text("Status unknown")

    server.settings["admin_token"] = "another-token"
    server.start()
    console.press("Try again")
    expect(console.page.get_by_role("alert")).to_have_text("The service does not know this token.")
    console.sign_in("another-token")
    expect(console.card("Stored versions")).to_contain_text("v1")


def test_the_browser_refuses_to_turn_text_into_markup(server, open_console):
    console = open_console(server)
    console.tolerated.append("TrustedHTML")
    with pytest.raises(Exception, match="TrustedHTML"):
        console.page.evaluate("document.body.innerHTML = '<b>bold</b>'")
