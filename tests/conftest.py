from contextlib import ExitStack

import pytest

from tests.harness import Server


@pytest.fixture
def start_server(tmp_path):
    """`start_server(*arguments, store=..., **settings)` gives a running Server, killed after the test."""
    with ExitStack() as running:

        def start(*arguments, store=tmp_path / "store", **settings):
            return running.enter_context(Server(store, *arguments, **settings))

        yield start
