from contextlib import ExitStack

import pytest

from tests.harness import Server, ServerProcess


def _starter(kind, tmp_path):
    with ExitStack() as running:

        def start(*arguments, store=tmp_path / "store", **settings):
            return running.enter_context(kind(store, *arguments, **settings))

        yield start


@pytest.fixture
def start_server(tmp_path):
    """`start_server(*arguments, store=..., **settings)` gives a running Server, stopped after the test."""
    yield from _starter(Server, tmp_path)


@pytest.fixture
def start_process(tmp_path):
    """The same with a ServerProcess."""
    yield from _starter(ServerProcess, tmp_path)
