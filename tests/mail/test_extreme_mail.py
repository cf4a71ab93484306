"""benchmarks/speed times these. Here they must be read, under a cap on memory."""

import resource

import pytest

from benchmarks.extreme_mail import KINDS, extreme_message
from tests.harness import ServerProcess

pytestmark = pytest.mark.slow

MEMORY_CAP = 1024**3


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ServerProcess(tmp_path_factory.mktemp("extreme") / "store") as running:
        yield running


@pytest.mark.parametrize("kind", KINDS)
def test_it_is_scored_from_what_can_be_read(server, tokens_of, kind):
    workers = server.workers()
    resource.prlimit(workers[0], resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    tokens = tokens_of(extreme_message(kind))
    assert "from:sender" in tokens
    assert "hello" in tokens or kind == "20,000 forwards"  # whose one word lies past the limit on depth
    assert server.workers() == workers
