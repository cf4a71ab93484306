"""Several nodes on one PostgreSQL."""

from contextlib import closing

import pytest

from bayesgate.ledger.keeper import Keeper
from bayesgate.operations import SaveVersion
from bayesgate.settings import Settings
from bayesgate.versions import catalog
from tests.harness import eventually, run_cli
from tests.postgres import Postgres
from tests.service.sample_mail import message, scores, teach, train


@pytest.mark.slow
def test_nodes_follow_each_other_and_ride_out_the_databases_absence(start_server, tmp_path):
    with Postgres() as postgres:
        url = postgres.new_database()
        first, second = (
            start_server("--no-starter", store=tmp_path / name, database_url=url) for name in "ab"
        )
        train(first, "--activate")
        teach(second, range(3), reporter="ann")
        assert first.report(message("spam", 0), "spam", reporter="ann")["status"] == "duplicate"
        first.call("PUT", "/prior", spam_prior=0.2)
        agreed = scores(first)
        eventually(lambda: scores(second) == agreed)

        postgres.kill()
        refused = first.admin.post("/feedback?label=spam", content="pills")
        assert refused.status_code == 503 and "database" in refused.json()["detail"]
        eventually(lambda: first.http.get("/readyz").json()["lag_seconds"] > 1.5)
        assert "bayesgate_store_failing 1.0" in first.http.get("/metrics").text
        assert scores(first) == scores(second.restart()) == agreed

        postgres.start()
        eventually(lambda: first.admin.post("/admin/feedback/revoke", json={"reporter": "ann"}).is_success)
        assert scores(first) != agreed
        eventually(lambda: scores(second) == scores(first))
        eventually(lambda: second.http.get("/readyz").json()["lag_seconds"] < 1)


def test_a_cluster_must_set_its_tokens(tmp_path):
    refused = run_cli(
        "serve", "--store", tmp_path, "--port", 0, check=False, database_url="postgresql://127.0.0.1/x"
    )
    assert refused.returncode == 1 and "BAYESGATE_ADMIN_TOKEN" in refused.stderr


@pytest.mark.slow
def test_nodes_agree_after_the_database_is_put_back_from_an_older_copy(start_server, tmp_path):
    with Postgres() as postgres:
        url = postgres.new_database()
        server = start_server("--no-starter", database_url=url)
        teach(server, range(2))
        postgres.copy_to(tmp_path / "copy")
        teach(server, range(10, 15))
        # A second node that pauses through it all, and then finds the ledger longer than it left it.
        paused = Keeper(Settings(store=tmp_path / "paused", database_url=url))
        with closing(paused.store.database):
            paused.follow()
            postgres.put_back(tmp_path / "copy")
            eventually(lambda: server.score("lunch")["revision"] == 5)
            teach(server, range(20, 26))
            expected = scores(server)
            paused.store.database.close()
            catalog.save(paused, SaveVersion())
        assert scores(server.restart()) == expected and "ledger_rewound" in server.log
