"""Use the console as an operator does: by the names that are on the screen."""

import re

from playwright.sync_api import expect

PATIENCE_MILLISECONDS = 10_000


class Console:
    def __init__(self, page, origin, before_acting):
        self.before_acting = before_acting
        self.page, self.origin = page, origin
        self.requests, self.errors = [], []
        self.tolerated = []  # Chromium logs every refusal, those that a test provokes too
        page.set_default_timeout(PATIENCE_MILLISECONDS)
        page.on("request", lambda request: self.requests.append(request))
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", lambda line: line.type == "error" and self.errors.append(line.text))
        self.main = page.get_by_role("main")
        self.dialog = page.get_by_role("dialog")
        self.status = self.card("Live model")
        self.recent_mail = self.card("Recent mail")
        self.outcome = page.get_by_role("status")
        self.found = self.card("Messages").locator("td").get_by_role("link")
        self.more_fields = self.card("Find a message").locator("summary")

    def check_conduct(self):
        unexpected = [error for error in self.errors if not any(word in error for word in self.tolerated)]
        assert not unexpected, unexpected
        # The browser draws the icon of its own date picker from a data: address.
        addresses = [request.url for request in self.requests if not request.url.startswith("data:")]
        assert [address for address in addresses if not address.startswith(f"{self.origin}/")] == []

    def sign_in(self, token):
        self.before_acting()
        self.fill("Admin token", token)
        self.page.keyboard.press("Enter")

    def go(self, name):
        self.before_acting()
        tab = self.page.get_by_role("navigation").get_by_role("link", name=name)
        tab.click()
        expect(tab).to_have_attribute("aria-current", "page")
        self.settle()

    def settle(self):
        expect(self.main).to_have_attribute("aria-busy", "false")

    def follow(self, text, heading):
        self.page.get_by_role("link", name=text, exact=True).click()
        expect(self.page.get_by_role("heading", level=1)).to_have_text(heading)
        self.settle()

    def look_again(self):
        """As when the operator comes back to this tab."""
        self.before_acting()
        self.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")

    def choose(self, label, option):
        self.before_acting()
        self.page.get_by_role("combobox", name=label, exact=True).select_option(label=option)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def press(self, name):
        self.before_acting()
        self.button(name).click()

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def fill(self, label, value):
        self.field(label).fill(value)

    def confirm(self, name, outcome):
        self.press(name)
        self.expect_outcome(outcome)

    def expect_outcome(self, outcome):
        expect(self.dialog).to_have_count(0)
        expect(self.outcome.locator("p")).to_have_text(outcome)
        self.settle()

    def search(self, **typed):
        self.press("Clear")
        for label, text in typed.items():
            self.fill(label, text)
        self.press("Search")
        self.settle()
        return self.found

    def tabs_to(self, control):
        """Presses Tab until the control has the focus, and gives how often."""
        expect(control).to_be_enabled()
        for presses in range(1, 31):
            self.page.keyboard.press("Tab")
            if control.evaluate("control => control === document.activeElement"):
                return presses
        raise AssertionError("Tab does not reach it")

    def hold(self, pattern):
        """Keeps the next matching request waiting until `release`."""
        held = []
        self.page.route(pattern, lambda route: route.continue_() if held else held.append(route))
        return held

    def release(self, held):
        [route] = held
        with self.page.expect_request_finished(lambda request: request.url == route.request.url):
            route.continue_()
        self.page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def card(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def row(self, within, start):
        return within.get_by_role("row").filter(has_text=re.compile(f"^{re.escape(start)}"))

    def sent(self, path):
        """The bodies of the requests to a path, dry runs apart."""
        bodies = [each.post_data_json for each in self.requests if each.url == self.origin + path]
        return [body for body in bodies if body and not body.get("dry_run")]
