"""A damaged store is never mistaken for a new one, and can always be backed up and restored."""

import json
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from pathlib import Path
from threading import Event

import pytest

from bayesgate.store.store import open_store
from tests.harness import eventually, run_cli
from tests.service.sample_mail import message, scores, teach
from tests.store.killing import killed_at
from tests.store.released import contents

PAGE = 4096


def with_a_past(server):
    """Versions v1 to v3, and reports after them."""
    for first in (0, 2):
        teach(server, range(first, first + 2))
        server.call("POST", "/admin/models")
    teach(server, [4])
    return server


def command(server, *arguments, **options):
    where = {"store": server.store, "database_url": server.settings.get("database_url")}
    return run_cli(*arguments, **where | options)


def answer(server, *arguments, **options):
    return json.loads(command(server, *arguments, "--json", **options).stdout)


def files_in(folder):
    return {
        path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"
    }


def run_sql(server, statement):
    database = open_store(server.store, server.settings.get("database_url")).database
    with closing(database), database.connect() as db:
        db.exec_driver_sql(statement)
        db.commit()


def overwrite(path, offset, length=PAGE):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xa5" * length)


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


@pytest.mark.parametrize("version", [2, 3], ids=["an old table", "the live one"])
@pytest.mark.parametrize("fault", ["damaged", "missing"])
def test_a_backup_names_an_unsound_table_and_restores(start_empty, start_server, tmp_path, version, fault):
    server = with_a_past(start_empty())
    if server.settings["database_url"]:
        change = (
            "UPDATE version_chunks SET content = 'x'" if fault == "damaged" else "DELETE FROM version_chunks"
        )
        run_sql(server, f"{change} WHERE number = {version}")
    elif fault == "damaged":
        overwrite(server.store / f"versions/v{version}.json", 700, 10)
    else:
        (server.store / f"versions/v{version}.json").unlink()

    assert "left out: " in (warning := command(server, "backup", tmp_path / "backup").stderr)
    assert f"version v{version}" in warning and warning.count("left out") == 1
    assert f"version v{version}" in run_cli("restore", tmp_path / "backup", store=tmp_path / "new").stderr
    assert scores(start_server(store=tmp_path / "new")) == scores(server)
    assert answer(server, "restore", tmp_path / "backup", "--force")["replaced_store_saved_as"]


def test_a_backup_saves_the_reports_around_a_damaged_page(start_server, tmp_path):
    server = start_server("--no-starter")
    for number in range(30):
        server.report(f"{message('spam', number)} {'filler ' * 100}", "spam")
    server.stop()
    ledger = server.store / "ledger.sqlite"
    overwrite(ledger, ledger.read_bytes().index(b"refsx17") // PAGE * PAGE)

    assert "cannot be read" in answer(server, "backup", tmp_path / "backup")["left_out"][0]
    command(server, "restore", tmp_path / "backup", "--force")
    kept = [report["id"] - 2 for report in server.start().call("GET", "/admin/feedback")["reports"]]
    assert 17 not in kept and len(kept) >= 24
    clean = start_server("--no-starter", store=tmp_path / "clean")
    for number in reversed(kept):
        clean.report(f"{message('spam', number)} {'filler ' * 100}", "spam")
    assert scores(server) == scores(clean)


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


def test_every_report_acknowledged_during_a_restore_is_in_the_store_or_its_safety_backup(
    start_empty, tmp_path
):
    server, done, acknowledged = start_empty(), Event(), []
    command(server, "backup", tmp_path / "backup")

    def report():
        for number in count():
            server.report(message("spam", number), "spam", reporter=f"user{number}")
            acknowledged.append(f"user{number}")
            if done.wait(0.002):
                return

    with ThreadPoolExecutor(1) as thread:
        reporting = thread.submit(report)
        try:
            eventually(lambda: acknowledged)
            safety = answer(server, "restore", tmp_path / "backup", "--force")["replaced_store_saved_as"]
            so_far = len(acknowledged)
            eventually(lambda: len(acknowledged) > so_far + 1)
        finally:
            done.set()
        reporting.result()
    after = contents(server.store, server.settings["database_url"])["ledger"]
    run_cli("restore", safety, store=tmp_path / "before")
    ledgers = contents(tmp_path / "before", None)["ledger"] + after
    assert [entry["actor"] for entry in ledgers if entry["kind"] == "report"] == acknowledged


@pytest.mark.slow
def test_a_killed_restore_leaves_one_store_or_the_other(start_server, tmp_path):
    server, other = (start_server("--no-starter", store=tmp_path / name) for name in "ab")
    teach(other, [9])
    old, new = scores(with_a_past(server)), scores(with_a_past(other))
    command(other, "backup", tmp_path / "backup")
    for moment, expected in (("migrations.migrate_rows", old), ("versions.TableStorage.settle", new)):
        server.stop()
        killed_at(f"bayesgate.store.{moment}", "restore", tmp_path / "backup", "--force", store=server.store)
        assert scores(server.start()) == expected and "rebuilding" not in server.log


@pytest.mark.slow
def test_a_killed_first_start_is_not_taken_for_a_lost_store(start_server, tmp_path):
    killed_at("bayesgate.store.ledger.append", "serve", "--no-starter", store=tmp_path / "store", port=0)
    assert (tmp_path / "store/versions/v1.json").exists()
    assert start_server().score("lunch")["revision"] == 1


@pytest.mark.parametrize("content", [b"", b"From: nobody\n\nnot a backup" * 99])
def test_a_file_that_is_no_backup_is_refused_before_anything_is_made(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    refused = run_cli("restore", tmp_path / "file", check=False, store=tmp_path / "store")
    assert "not a whole bayesgate backup" in refused.stderr and not (tmp_path / "store").exists()


def test_a_command_makes_no_store_by_accident(tmp_path, database_url):
    for arguments in (["models", "status"], ["backup", tmp_path / "backup"]):
        refused = run_cli(*arguments, check=False, store=tmp_path / "typo", database_url=database_url)
        assert "there is no store" in refused.stderr and not any(tmp_path.iterdir())


def test_a_clusters_folder_is_refused_without_its_database(start_server):
    server = start_server("--no-starter")
    server.stop()
    (server.store / "local-copy.json").touch()  # it has since been moved to PostgreSQL
    assert "BAYESGATE_DATABASE_URL" in command(server, "models", "policy", "--shadow", check=False).stderr
