"""The way from a shell command to the service that runs on its store."""

import stat
import subprocess
import sys

import pytest

from bayesgate.errors import NotFoundError
from bayesgate.runtime.control_client import SOCKET_NAME, running_service


def test_a_command_gets_results_and_refusals_for_as_long_as_the_service_runs(start_server, tmp_path):
    server = start_server(store=tmp_path / ("too deep for a socket's address " * 4))
    assert stat.S_IMODE((server.store / SOCKET_NAME).stat().st_mode) == 0o600
    with running_service(server.store) as service:
        assert service.call("bayesgate.learning.controls:set_prior", "shell", 0.25)["overridden"]
        assert server.call("GET", "/prior")["spam_prior"] == 0.25
        with pytest.raises(NotFoundError, match="v99"):
            service.call("bayesgate.learning.catalog:show", "v99", top=1)
    server.stop()
    with running_service(server.store) as service:
        assert service is None


def test_the_client_loads_nothing_heavy():
    probe = "import sys, bayesgate.runtime.control_client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
    assert not {"numpy", "numba", "sqlalchemy", "pydantic", "fastapi"} & set(loaded)
