import pytest

from bayesgate.mail import read_message
from bayesgate.runtime.service import Service
from tests.gateway.mail_site import LIMIT, Site


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory):
    home = tmp_path_factory.mktemp("site")
    sockets = ("--spamd-socket", home / "spamd.sock", "--milter-socket", home / "milter.sock")
    arguments = ("--no-starter", "--allow-tell", *sockets)
    settings = {
        "enforce_after": 5,
        "max_message_bytes": LIMIT,
        "authserv_id": "checker.example,mx.site.example",
    }
    with Site(home / "store", *arguments, **settings) as running:
        yield running.teach()


@pytest.fixture
def site(shared_site):
    """A trained and enforcing service. A test may change its policy, and teach it `novel()` messages."""
    shared_site.set_policy(threshold=0.7, block_threshold=None, shadow=False, learning=True)
    shared_site.log = ""
    yield shared_site
    assert not shared_site.events("fault")


@pytest.fixture
def classified(monkeypatch):
    """The reading and the envelope of each message that a door has had classified."""
    calls, score_all = [], Service.score_all

    def noting(service, questions):
        calls.extend((each.reading, each.envelope) for each in questions)
        return score_all(service, questions)

    monkeypatch.setattr(Service, "score_all", noting)
    return calls


@pytest.fixture
def read(monkeypatch):
    """Each message as a door has had it read."""
    messages = []

    def noting(raw, *options):
        messages.append(raw)
        return read_message(raw, *options)

    monkeypatch.setattr("bayesgate.runtime.service.read_message", noting)
    return messages


@pytest.fixture(autouse=True)
def no_error_in_a_callback(caplog):
    """The event loop logs what a protocol's method raises, and goes on."""
    yield
    assert not [record for record in caplog.get_records("call") if record.name == "asyncio"]
