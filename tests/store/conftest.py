import time
from types import SimpleNamespace

import pytest

from bayesgate import clock
from tests.store import released


@pytest.fixture
def released_store(tmp_path, database_url, monkeypatch):
    """The settings of a store that release 0.1.0 wrote a minute ago, once on each database."""
    shift = int((released.LAST_WRITTEN + 60 - time.time()) * 1e9)
    monkeypatch.setattr(clock, "time", SimpleNamespace(time_ns=lambda: time.time_ns() + shift))
    return released.laid_out(tmp_path / "store", database_url)
