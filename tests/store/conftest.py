import time
from types import SimpleNamespace

import pytest

from bayesgate import clock
from tests.store import released


@pytest.fixture(params=released.RELEASES, ids=str)
def release(request):
    return request.param


@pytest.fixture
def released_store(release, tmp_path, database_url, monkeypatch):
    """The settings of a store that the release wrote a minute ago, once on each database."""
    shift = int((release.last_written + 60 - time.time()) * 1e9)
    monkeypatch.setattr(clock, "time", SimpleNamespace(time_ns=lambda: time.time_ns() + shift))
    return release.laid_out(tmp_path / "store", database_url)
