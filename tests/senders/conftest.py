import pytest

from tests.harness import Server
from tests.service.sample_mail import deliver, letter, teach


@pytest.fixture(scope="module", params=["mx", None], ids=["with authserv_id", "without"])
def taught_site(request, tmp_path_factory):
    settings = {"enforce_after": 20, "threshold": 0.9, "self_learning": False, "authserv_id": request.param}
    with Server(tmp_path_factory.mktemp("senders") / "store", "--no-starter", **settings) as server:
        teach(server, range(25))
        deliver(server, letter("a@b.example", "hello"), "ann@site.example", "bo@site.example")
        yield server


@pytest.fixture
def site(taught_site):
    """All that Ann and Carl did is revoked afterwards."""
    yield taught_site
    for user in ("ann", "ann@site.example", "carl"):
        taught_site.call("POST", "/admin/feedback/revoke", reporter=user)
