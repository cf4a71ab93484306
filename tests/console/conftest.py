from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.console.driver import PATIENCE_MILLISECONDS, Console
from tests.harness import ADMIN_TOKEN, eventually, require_program

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


# Playwright runs an event loop in this thread, which must be gone before other tests start theirs.
@pytest.fixture(scope="module")
def browser():
    chromium = require_program("chromium")
    expect.set_options(timeout=PATIENCE_MILLISECONDS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def server(browser, start_empty, database_url, tmp_path):
    """Takes the mail and the reports. On PostgreSQL, the console is opened on a second node."""
    first = start_empty(enforce_after=0)
    if database_url:
        first.console_node = start_empty(enforce_after=0, store=tmp_path / "second")

        def after(reply):
            if reply.request.url.path not in ("/feedback", "/score"):  # these come by the hundred
                wait_for_console_node(first)

        first.admin.event_hooks["response"].append(after)
    return first


def wait_for_console_node(server):
    """The second node follows within a moment, which a test would otherwise race."""

    def revision_of(node):
        return node.http.get("/readyz").json()["revision"]

    if hasattr(server, "console_node"):
        wanted = revision_of(server)
        eventually(lambda: revision_of(server.console_node) >= wanted)


@pytest.fixture
def lone_server(browser, start_server):
    """For tests in which the database plays no part."""
    return start_server("--no-starter", enforce_after=0)


@pytest.fixture
def open_console(browser, start_server):  # set up after the servers, so that tabs close before they do
    """Opens a signed-in tab. The test fails if the tab logs an error or calls another origin."""
    with ExitStack() as tabs:

        def open_tab(server, page="Overview", *, token=ADMIN_TOKEN, **options):
            wait_for_console_node(server)
            # A zone with no summer time, and far enough from UTC to show a missed conversion.
            context = tabs.enter_context(browser.new_context(timezone_id="Asia/Shanghai", **options))
            console = Console(context.new_page(), getattr(server, "console_node", server).url)
            tabs.callback(console.check_conduct)
            console.page.goto(f"{console.origin}/")
            if token:
                console.sign_in(token)
                console.go(page)
            return console

        yield open_tab
