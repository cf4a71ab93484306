"""The way from a shell command to the service that runs on its store."""

import pickle
import shutil
import socket
import subprocess
import sys

import pytest

from bayesgate.errors import NotFoundError
from bayesgate.operations import SetPrior, ShowVersion
from bayesgate.runtime.control import Note, running_service


def test_a_command_gets_results_and_refusals_for_as_long_as_the_service_runs(start_server):
    server = start_server()
    with running_service(server.store) as service:
        assert service(SetPrior(spam_prior=0.25))["overridden"]
        assert server.call("GET", "/prior")["spam_prior"] == 0.25
        with pytest.raises(NotFoundError, match="v99"):
            service(ShowVersion(version="v99"))
    server.stop()
    with running_service(server.store) as service:
        assert service is None


def test_a_copy_of_the_store_does_not_reach_the_service(start_server, tmp_path):
    with running_service(shutil.copytree(start_server().store, tmp_path / "copy")) as service:
        assert service is None


def test_nothing_is_run_without_the_password(start_server):
    server = start_server()
    note = Note.of(server.store)
    call = pickle.dumps((0, SetPrior(spam_prior=0.25)))
    with socket.socket(socket.AF_UNIX) as caller, pytest.raises(ConnectionError):
        caller.connect(note.address(server.store))
        caller.sendall(note.socket_name + call)
        caller.recv(100)
    assert not server.call("GET", "/prior")["overridden"]


def test_the_client_loads_nothing_heavy():
    probe = "import sys, bayesgate.runtime.control; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
    assert not {"numpy", "numba", "sqlalchemy", "pydantic", "fastapi"} & set(loaded)
