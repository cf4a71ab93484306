import sys
from types import SimpleNamespace

import httpx
import pytest
from fastapi import FastAPI
from playwright.sync_api import expect

from bayesgate import create_app
from benchmarks.processes import free_port, running
from tests.harness import ADMIN_TOKEN, FEEDBACK_TOKEN, START_SECONDS, environment

pytestmark = pytest.mark.slow


def test_the_files_need_no_token_and_come_under_a_strict_policy(start_server):
    server = start_server("--no-starter", score_token="closed")
    for path in ("/console", "/console/", "/console/main.js"):
        reply = server.http.get(path, follow_redirects=True)
        policy = dict(rule.split(" ", 1) for rule in reply.headers["content-security-policy"].split("; "))
        assert (reply.status_code, policy["default-src"], policy["frame-ancestors"]) == (200, *["'none'"] * 2)
        assert set(policy.values()) == {"'none'", "'self'", "'script'"}
    for path in ("/console/absent.js", "/console/__init__.py", "/console/..%2F__init__.py"):
        assert server.http.get(path).status_code == 404


def test_only_the_admin_token_signs_in(lone_server, open_console):
    console = open_console(lone_server, token=None)
    console.tolerated += ["401", "403"]
    for token, why in (("wrong", "does not know"), (FEEDBACK_TOKEN, "not the admin"), ("口令", "ASCII")):
        console.sign_in(token)
        expect(console.page.get_by_role("alert")).to_contain_text(why)
        expect(console.main).to_be_hidden()
    console.sign_in(f" {ADMIN_TOKEN} ")
    expect(console.status).to_contain_text("v1 is live")


def test_the_token_stays_in_its_tab_until_sign_out(lone_server, open_console):
    console = open_console(lone_server, "History")
    console.page.reload()
    expect(console.main).to_contain_text("Added v1")
    other_tab = console.page.context.new_page()
    other_tab.goto(f"{lone_server.url}/console")
    expect(other_tab.get_by_label("Admin token")).to_be_visible()
    assert console.page.context.storage_state() == {"cookies": [], "origins": []}
    assert not any(ADMIN_TOKEN in request.url for request in console.requests)

    console.go("Explain")
    console.fill("Message", "a private letter")
    console.press("Sign out")
    console.sign_in(ADMIN_TOKEN)
    expect(console.page.get_by_role("textbox", name="Message")).to_have_value("")
    console.go("History")
    console.press("Sign out")
    assert "Added v1" not in console.page.content()
    console.page.reload()
    expect(console.field("Admin token")).to_be_visible()


def test_a_stopped_service_and_a_changed_token_are_explained(lone_server, open_console):
    console = open_console(lone_server)
    console.tolerated += ["net::ERR_", "401"]
    lone_server.kill()
    console.go("Versions")
    expect(console.main).to_contain_text("The service does not answer")
    expect(console.status).to_have_text("Status unknown")

    lone_server.settings["admin_token"] = "another-token"
    lone_server.start()
    console.press("Try again")
    expect(console.page.get_by_role("alert")).to_have_text("The service does not know this token.")
    console.sign_in("another-token")
    expect(console.card("Stored versions")).to_contain_text("v1")


def test_the_browser_refuses_to_turn_text_into_markup(lone_server, open_console):
    console = open_console(lone_server)
    console.tolerated.append("TrustedHTML")
    with pytest.raises(Exception, match="TrustedHTML"):
        console.page.evaluate("document.body.innerHTML = '<b>bold</b>'")


def mounted_app():
    outer = FastAPI()
    outer.mount("/mail/spam", create_app())
    return outer


def test_it_works_mounted_under_a_prefix(open_console, tmp_path):
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "--factory", f"{__name__}:mounted_app", "--port", str(port)]
    settings = environment(store=tmp_path / "store", admin_token=ADMIN_TOKEN)
    with running(command, lambda output: "Uvicorn running" in output, env=settings):
        httpx.get(f"http://127.0.0.1:{port}/mail/spam/readyz", timeout=START_SECONDS, trust_env=False)
        # The driver fails the test if any request leaves the prefix.
        console = open_console(SimpleNamespace(url=f"http://127.0.0.1:{port}/mail/spam"), "Rules")
        console.fill("Mail from", "vendor.example")
        console.confirm("Add the rule", "Added rule 1: allow vendor.example for everyone.")
        console.page.goto(f"{console.origin}/console/#rules?id=1")
        expect(console.card("The rule")).to_contain_text("vendor.example")
        console.page.close()
