from contextlib import ExitStack
from functools import partial

import pytest

from tests.harness import Server, ServerProcess
from tests.postgres import Postgres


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


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def database_url(request):
    return request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None


@pytest.fixture
def start_empty(start_server, database_url):
    """Starts a service with an empty table, once on each database."""
    return partial(start_server, "--no-starter", database_url=database_url)


@pytest.fixture
def start_empty_process(start_process, database_url):
    return partial(start_process, "--no-starter", database_url=database_url)
