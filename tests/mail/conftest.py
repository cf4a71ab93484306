import pytest

from tests.harness import Server


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("mail") / "store") as running:
        yield running


@pytest.fixture
def tokens_of(server):
    """Every token that the service finds in a raw message."""

    def explained(raw):
        reply = server.admin.post("/score?explain=all", content=raw)
        assert reply.status_code == 200, reply.text
        return {each["token"] for each in reply.json()["evidence"]}

    return explained
