"""A node that cannot follow the ledger, or whose keeper holds the lock, says so."""

import fcntl
import os

import pytest

from bayesgate.admin import controls
from bayesgate.ledger.keeper import Keeper
from bayesgate.operations import PatchPolicy
from bayesgate.runtime import shared_model
from bayesgate.runtime.node import Node
from bayesgate.settings import Settings
from tests.harness import eventually


def set_shadow_from_elsewhere(server):
    keeper = Keeper(Settings(store=server.store))
    revision = controls.patch_policy(keeper, PatchPolicy(shadow=True))["revision"]
    keeper.store.database.close()
    return revision


def fail(*_):
    raise OSError(12, "Cannot allocate memory")


@pytest.mark.parametrize(("owner", "step"), [(Node, "classifier"), (shared_model.LookupsWriter, "append")])
def test_a_node_that_cannot_apply_an_entry_says_so_and_keeps_trying(start_server, monkeypatch, owner, step):
    server = start_server("--no-starter")
    with monkeypatch.context() as broken:
        broken.setattr(owner, step, fail)
        revision = set_shadow_from_elsewhere(server)
        eventually(lambda: server.http.get("/readyz").status_code == 503)
        stuck = server.http.get("/readyz").json()
        assert (stuck["status"], stuck["revision"]) == ("stuck", revision - 1) and stuck["trouble"]
        assert "bayesgate_store_failing 1.0" in server.http.get("/metrics").text
        assert server.score("scoring goes on")["revision"] == revision - 1
    eventually(lambda: server.http.get("/readyz").status_code == 200)
    assert server.score("it has caught up")["revision"] == revision
    assert server.call("GET", "/admin/status")["trouble"] is None


def test_a_notice_that_is_too_large_is_not_copied(start_server, monkeypatch):
    server = start_server("--no-starter")
    before = server.score("lunch")
    with monkeypatch.context() as smaller:
        smaller.setattr(shared_model, "_NOTICE_BYTES", 100)
        assert server.admin.put("/prior", json={"spam_prior": 0.1}).status_code == 500
        assert server.score("lunch") == before
    eventually(lambda: server.score("lunch")["revision"] > before["revision"])


def test_mail_is_let_through_while_the_keeper_is_frozen_with_the_lock(start_server, monkeypatch):
    monkeypatch.setattr(shared_model, "_LOCK_WAIT_SECONDS", 0.1)
    server = start_server("--no-starter")
    with (server.store / "model.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert server.http.post("/checkv2", content="lunch").json()["is_skipped"]
        assert "frozen" in server.http.post("/score", content="lunch").json()["detail"]
        assert [server.http.get(path).status_code for path in ("/healthz", "/readyz")] == [503, 503]
    assert server.http.post("/score", content="lunch").is_success and server.http.get("/healthz").is_success


def test_the_periodic_jobs_run_where_their_priority_cannot_be_lowered(start_server, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "sched_setscheduler", refuse)
    server = start_server("--no-starter")
    revision = set_shadow_from_elsewhere(server)
    eventually(lambda: server.call("GET", "/admin/status")["revision"] == revision)
