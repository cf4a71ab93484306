from functools import partial

import pytest

from tests.postgres import Postgres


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
