import pytest

from tests.gateway.mail_site import LIMIT, Site


@pytest.fixture(scope="session")
def shared_site(tmp_path_factory):
    home = tmp_path_factory.mktemp("site")
    arguments = ("--no-starter", "--allow-tell", "--spamd-socket", home / "spamd.sock")
    with Site(home / "store", *arguments, enforce_after=5, max_message_bytes=LIMIT) as running:
        yield running.teach()


@pytest.fixture
def site(shared_site):
    """A trained and enforcing service. A test may change its policy, and teach it `novel()` messages."""
    shared_site.set_policy(threshold=0.7, block_threshold=None, shadow=False, learning=True)
    yield shared_site
    assert not shared_site.events("fault")
    assert "Traceback" not in shared_site.log
