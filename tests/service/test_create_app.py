"""`bayesgate.create_app()` in TestClient, mounted in another app, and under plain uvicorn."""

import sys

import httpx
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from bayesgate import create_app
from bayesgate.settings import Settings
from benchmarks.processes import free_port, running
from tests.harness import ADMIN_TOKEN, bearer, environment


@pytest.fixture
def app(tmp_path):
    return create_app(Settings(store=tmp_path / "store", admin_token=ADMIN_TOKEN))


def report_and_roll_back(client, prefix=""):
    def score():
        return client.post(f"{prefix}/score", content="lunch at noon").json()["spam_probability"]

    before = score()
    assert client.post(f"{prefix}/feedback?label=spam", content="lunch at noon").status_code == 401
    client.headers.update(bearer(ADMIN_TOKEN))
    assert client.post(f"{prefix}/feedback?label=spam", content="lunch at noon").json()["status"] == "learned"
    assert score() > before
    assert client.post(f"{prefix}/admin/rollback").status_code == 200
    assert score() == before
    console = client.get(f"{prefix}/", follow_redirects=True)
    assert console.status_code == 200 and console.url.path == f"{prefix}/console"


def test_it_starts_and_stops_with_its_lifespan_any_number_of_times(app):
    assert isinstance(app, FastAPI)
    with TestClient(app) as client:
        report_and_roll_back(client)
        revision = client.get("/readyz").json()["revision"]
    with TestClient(app) as client:
        assert client.get("/readyz").json()["revision"] == revision


def test_it_needs_no_lifespan(app):
    report_and_roll_back(TestClient(app))


def test_it_can_be_mounted_under_a_prefix(app):
    outer = FastAPI()
    outer.mount("/spam", app)
    with TestClient(outer) as client:
        report_and_roll_back(client, "/spam")


@pytest.mark.slow
def test_it_runs_under_plain_uvicorn(tmp_path):
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "--factory", "bayesgate:create_app", "--port", str(port)]
    settings = environment(store=tmp_path / "store", admin_token=ADMIN_TOKEN)
    with (
        running(command, lambda log: "Uvicorn running" in log, env=settings),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client,
    ):
        report_and_roll_back(client)
        revision = client.post("/feedback?label=spam", content="a prize").json()["revision"]
        upgrade = {"Connection": "Upgrade, close", "Upgrade": "h2c"}
        reply = client.post("/admin/rollback", json={"dry_run": True}, headers=upgrade)
        assert reply.status_code == 200 or "--http h11" in reply.json()["detail"]
        assert client.get("/readyz").json()["revision"] == revision
