"""An upgrade happens whole or not at all, and can be undone."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import update

from bayesgate.clock import DAY, now
from bayesgate.errors import UnavailableError
from bayesgate.names import folded_name
from bayesgate.store import migrations, schema
from bayesgate.store.store import Store
from tests.harness import eventually, run_cli
from tests.service.sample_mail import deliver, letter
from tests.store.killing import killed_at
from tests.store.released import RELEASES, contents, cut_to


@pytest.fixture(params=[each for each in RELEASES if each.format < schema.STORE_FORMAT], ids=str)
def release(request):
    return request.param


def opened(settings):
    store = Store(settings["store"], settings["database_url"])
    with closing(store.database):
        store.open()
    return store


def format_in(settings):
    return contents(**settings)["head"][0]["format"]


def test_a_failed_upgrade_changes_nothing(released_store, monkeypatch):
    before, migrate = contents(**released_store), migrations.migrate_rows

    def fail_at_the_end(*arguments):
        migrate(*arguments)
        raise UnavailableError("the database went away")

    monkeypatch.setattr(migrations, "migrate_rows", fail_at_the_end)
    assert "went away" in run_cli("models", "list", check=False, **released_store).stderr
    assert contents(**released_store) == before


@pytest.mark.slow
def test_a_killed_upgrade_changes_nothing_and_is_done_at_the_next_start(release, released_store):
    before = contents(**released_store)
    moments = ["files.publish", "migrations.migrate_rows"]
    if release.format == 1:
        moments.append("migrations.folded_name")
    for moment in moments:
        killed_at(f"bayesgate.store.{moment}", "models", "list", **released_store)
        assert contents(**released_store) == before
    opened(released_store)
    assert format_in(released_store) == schema.STORE_FORMAT


def test_nodes_that_start_together_upgrade_once(release, released_store):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(opened, [released_store] * 4))
    assert format_in(released_store) == schema.STORE_FORMAT
    assert run_cli("downgrade", **released_store) and format_in(released_store) == release.format


def test_an_upgraded_store_has_the_tables_of_a_new_one(released_store):
    opened(released_store)
    upgraded = contents(**released_store)
    assert upgraded.keys() >= schema.metadata.tables.keys()
    assert upgraded["ledger"][0].keys() == set(schema.ledger.c.keys())


def test_an_upgrade_keeps_every_entry_text_and_table(released_store):
    before = contents(**released_store)
    opened(released_store)
    after = contents(**released_store)
    own = {row["revision"] for row in before["ledger"] if row["actor"] == "(self)"}
    for old, new in zip(before.pop("ledger"), after["ledger"], strict=True):
        if old["revision"] not in own:
            assert cut_to(new, old) == old | {"actor": folded_name(old["actor"])}
    for old, new in zip(before.pop("readings"), after["readings"], strict=True):
        assert new["content"] == (b"" if old["report_id"] in own else old["content"])
        assert bool(new["keys"]) == (old["report_id"] in own)
    before["head"][0]["format"] = schema.STORE_FORMAT
    for row in before["versions"]:
        del row["revision"]  # by which those that a reinstatement outdated are now marked
    assert cut_to(after, before) == before


@pytest.mark.filterwarnings("ignore:Skipped unsupported reflection")
def test_a_downgrade_leaves_the_log_in_the_earlier_layout(released_store, start_server):
    server = start_server(**released_store)
    deliver(server, letter("Al Bee <al@b.example>", "cheap pills"), "ann@site.example", "bo@site.example")
    logged = server.call("GET", "/admin/deliveries", limit=1000)["deliveries"]
    server.stop()
    run_cli("downgrade", **released_store)
    tables = contents(**released_store, file="deliveries.sqlite")
    rows = [row for row in tables["deliveries"] if row["action"]]
    assert len(rows) == len(logged) and "delivery_keys" not in tables
    assert {(len(json.loads(row["facts"])), row["senders"].count(" ")) for row in rows} == {(10, 3)}
    assert server.start().call("GET", "/admin/deliveries")["deliveries"][0]["sender"] == "al@b.example"


def test_a_downgrade_gives_back_every_row_and_table_and_can_be_undone(released_store, start_server):
    before = contents(**released_store)
    server = start_server(**released_store)
    server.report("a report after the upgrade", "spam")
    server.call("DELETE", "/admin/models/v3")
    server.call("POST", "/admin/models")
    upgraded = server.call("GET", "/admin/feedback")
    server.stop()

    answer = json.loads(run_cli("downgrade", "--json", **released_store).stdout)
    after = contents(**released_store)
    assert after["head"][0].pop("history") != before["head"][0].pop("history")
    # The way back holds no text of self-learned mail, and so lacks those reports.
    own = {row["revision"] for row in before["ledger"] if row["actor"] == "(self)"}
    for rows in (before, after):
        rows["ledger"] = [row for row in rows["ledger"] if row["revision"] not in own]
        rows["readings"] = [row for row in rows["readings"] if row["report_id"] not in own]
    assert cut_to(after, before) == before and after["files"] == before["files"]

    run_cli("restore", answer["replaced_store_saved_as"], "--force", **released_store)
    assert server.start().call("GET", "/admin/feedback") == upgraded


def test_a_backup_does_not_upgrade(released_store, tmp_path):
    before = contents(**released_store)
    run_cli("backup", tmp_path / "backup", **released_store)
    assert contents(**released_store) == before


def test_the_way_back_expires_with_the_text_that_it_holds(released_store):
    store = opened(released_store)
    (backup,) = store.folder.glob("before-format-*")
    assert backup.stat().st_mode & 0o077 == 0
    for age, retention, stays in ((29, 0, True), (89, 90, True), (91, 90, False)):
        os.utime(backup, (0, now() - age * DAY))
        store.tidy(retention_days=retention)
        assert backup.exists() == stays
    assert "is not there" in run_cli("downgrade", check=False, **released_store).stderr


def test_a_node_beside_a_newer_format_scores_on_but_stops_writing_and_says_why(start_empty, database_url):
    server = start_empty()
    with closing(Store(server.store, database_url).database) as database, database.connect() as db:
        db.execute(update(schema.head).values(format=schema.STORE_FORMAT + 1))
        db.commit()
    refused = server.admin.post("/feedback?label=spam", content="pills")
    assert refused.status_code == 409 and "upgrade bayesgate" in refused.json()["detail"]
    eventually(lambda: "upgrade bayesgate" in server.log)
    assert server.score("lunch")["revision"] == 1
    server.stop()
    command = run_cli("models", "list", check=False, store=server.store, database_url=database_url)
    assert "upgrade bayesgate" in command.stderr
