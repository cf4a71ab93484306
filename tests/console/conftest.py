import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.console.driver import PATIENCE_MILLISECONDS, Console
from tests.console.mail import deliver_usual_mail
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
        first.admin.event_hooks["request"].append(lambda _request: wait_for_nodes(first))
    return first


def wait_for_nodes(server):
    """Each node follows the other within a moment, which a test would otherwise race."""
    if hasattr(server, "console_node"):
        eventually(lambda: revision_of(server) == revision_of(server.console_node))


def revision_of(node):
    return node.portal.call(lambda: node.service.shared.latest().scoring.revision)


@pytest.fixture
def lone_server(browser, start_server):
    """For tests in which the database plays no part."""
    return start_server("--no-starter", enforce_after=0)


@pytest.fixture
def keep_delivering(start_server):  # set up after the servers, so that the mail stops before they do
    """`keep_delivering(server)` sends it mail until the test ends. A failed delivery fails the test."""
    ended, flows = threading.Event(), []

    def start(server):
        numbers = itertools.takewhile(lambda _: not ended.wait(0.2), itertools.count(10_001))
        deliver_usual_mail(server, [10_000])
        flows.append(threads.submit(deliver_usual_mail, server, numbers))

    with ThreadPoolExecutor() as threads:
        yield start
        ended.set()
    for flow in flows:
        flow.result()


@pytest.fixture
def open_console(browser, start_server):  # set up after the servers, so that tabs close before they do
    """Opens a signed-in tab. The test fails if the tab logs an error or calls another origin."""
    with ExitStack() as tabs:

        def open_tab(server, page="Overview", *, token=ADMIN_TOKEN, **options):
            # A zone with no summer time, and far enough from UTC to show a missed conversion.
            context = tabs.enter_context(browser.new_context(timezone_id="Asia/Shanghai", **options))
            origin = getattr(server, "console_node", server).url
            console = Console(context.new_page(), origin, lambda: wait_for_nodes(server))
            tabs.callback(console.check_conduct)
            console.page.goto(f"{console.origin}/")
            if token:
                console.sign_in(token)
                console.go(page)
            return console

        yield open_tab
