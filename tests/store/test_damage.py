"""A damaged store is never mistaken for a new one, and a restore replaces it."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.harness import run_cli
from tests.service.sample_mail import scores, teach
from tests.store.handling import PAGE, answer, command, overwrite, run_sql, with_a_past
from tests.store.killing import killed_at


def files_in(folder):
    return {
        path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"
    }


def remove(path):
    path.unlink()


def empty(path):
    path.write_bytes(b"")


def spoil_its_start(path):
    overwrite(path, 0)


def spoil_the_rest(path):
    overwrite(path, PAGE, path.stat().st_size - PAGE)


def leave_no_tables(path):
    path.unlink()
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA journal_mode=WAL")


@pytest.mark.parametrize("damage", [remove, empty, leave_no_tables, spoil_its_start, spoil_the_rest])
def test_a_lost_ledger_is_refused_and_a_restore_sets_the_rest_aside(start_server, tmp_path, damage):
    server = with_a_past(start_server("--no-starter"))
    expected = scores(server)
    command(server, "backup", tmp_path / "backup")
    server.call("POST", "/admin/models")
    server.stop()
    damage(server.store / "ledger.sqlite")
    before = files_in(server.store)

    with pytest.raises(Exception, match="bayesgate restore"):
        server.start()
    assert "bayesgate restore" in command(server, "models", "history", check=False).stderr
    assert "--force" in command(server, "restore", tmp_path / "backup", check=False).stderr
    assert files_in(server.store) == before

    aside = Path(answer(server, "restore", tmp_path / "backup", "--force")["damaged_store_moved_to"])
    assert (aside / "versions/v4.json").read_bytes() == before[server.store / "versions/v4.json"]
    assert scores(server.start()) == expected


def test_a_service_whose_ledger_is_removed_acknowledges_nothing_until_the_restore(start_server, tmp_path):
    server = with_a_past(start_server("--no-starter"))
    expected = scores(server)
    command(server, "backup", tmp_path / "backup")
    teach(server, [5])
    (server.store / "ledger.sqlite").unlink()
    refused = server.admin.post("/feedback?label=spam", content="pills")
    assert refused.status_code == 503 and "bayesgate restore" in refused.json()["detail"]

    command(server, "restore", tmp_path / "backup", "--force")
    assert scores(server) == expected
    teach(server, [6])
    assert scores(server) == scores(server.restart()) != expected


def test_an_older_ledger_put_back_costs_no_table(start_server, tmp_path):
    server = start_server("--no-starter")
    server.stop()
    shutil.copy(server.store / "ledger.sqlite", tmp_path)
    with_a_past(server.start()).stop()
    newest = (server.store / "versions/v3.json").read_bytes()
    shutil.copy(tmp_path / "ledger.sqlite", server.store)
    server.start()
    assert [path.read_bytes() for path in server.store.glob("unlisted-*/v3.json")] == [newest]


@pytest.mark.slow
@pytest.mark.parametrize("damage", ["DELETE FROM head", "DROP TABLE head", "DROP TABLE readings"])
def test_a_damaged_database_is_set_aside_by_a_restore(start_server, postgres, tmp_path, damage):
    server = with_a_past(start_server("--no-starter", database_url=postgres.new_database()))
    expected = scores(server)
    command(server, "backup", tmp_path / "backup")
    server.stop()
    run_sql(server, damage)
    elsewhere = {"store": tmp_path / "elsewhere"}
    assert command(server, "feedback", "add", "spam", "-", input="pills", check=False, **elsewhere).returncode
    if "head" in damage:
        with pytest.raises(Exception, match="bayesgate restore"):
            start_server(database_url=server.settings["database_url"], **elsewhere)
    aside = answer(server, "restore", tmp_path / "backup", "--force")["damaged_store_moved_to"]
    run_sql(server, f"SELECT * FROM {aside.split()[-1]}.ledger")
    assert scores(server.start()) == expected


@pytest.mark.slow
def test_a_killed_first_start_is_not_taken_for_a_lost_store(start_server, tmp_path):
    killed_at(
        "bayesgate.store.queries.ledger.append", "serve", "--no-starter", store=tmp_path / "store", port=0
    )
    assert (tmp_path / "store/versions/v1.json").exists()
    assert start_server().score("lunch")["revision"] == 1


def test_a_command_makes_no_store_by_accident(tmp_path, database_url):
    for arguments in (["models", "status"], ["backup", tmp_path / "backup"]):
        refused = run_cli(*arguments, check=False, store=tmp_path / "typo", database_url=database_url)
        assert "there is no store" in refused.stderr and not any(tmp_path.iterdir())


def test_a_clusters_folder_is_refused_without_its_database(start_server):
    server = start_server("--no-starter")
    server.stop()
    (server.store / "local-copy.json").touch()  # it has since been moved to PostgreSQL
    assert "BAYESGATE_DATABASE_URL" in command(server, "models", "policy", "--shadow", check=False).stderr
