import pytest

from tests.service.sample_mail import teach


@pytest.fixture
def start_site(start_empty):
    """Starts a service that flags `mail("spam", ...)` and accepts `mail("ham", ...)`."""

    def start(*arguments, **settings):
        server = start_empty(*arguments, enforce_after=0, threshold=0.7, self_learning=False, **settings)
        if not server.call("GET", "/admin/feedback")["total"]:
            teach(server, range(6))
        return server

    return start


@pytest.fixture
def site(start_site):
    return start_site()
