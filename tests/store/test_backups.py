"""A backup saves all that is sound and always restores, and a restore loses nothing."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count
from threading import Event

import pytest

from tests.harness import eventually, run_cli
from tests.service.sample_mail import message, scores, teach
from tests.store.handling import PAGE, answer, command, overwrite, run_sql, with_a_past
from tests.store.killing import killed_at
from tests.store.released import contents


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


def test_a_text_that_is_no_longer_utf_8_stops_neither_a_backup_nor_a_restore(start_server, tmp_path):
    server = start_server("--no-starter")
    teach(server, range(3))
    server.stop()
    run_sql(server, "UPDATE ledger SET actor = CAST(x'5a656c6461a5' AS TEXT) WHERE revision = 3")
    refusal = command(server, "feedback", "list", check=False).stderr
    assert "bayesgate restore" in refusal and "Zelda" not in refusal
    assert "revision 3 to 3" in answer(server, "backup", tmp_path / "backup")["left_out"][0]
    command(server, "restore", tmp_path / "backup", "--force")
    assert server.start().call("GET", "/admin/feedback")["total"] == 5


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
    for moment, expected in (("migrations.migrate_rows", old), ("queries.versions.TableStorage.settle", new)):
        server.stop()
        killed_at(f"bayesgate.store.{moment}", "restore", tmp_path / "backup", "--force", store=server.store)
        assert scores(server.start()) == expected and "rebuilding" not in server.log


@pytest.mark.parametrize("content", [b"", b"From: nobody\n\nnot a backup" * 99])
def test_a_file_that_is_no_backup_is_refused_before_anything_is_made(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    refused = run_cli("restore", tmp_path / "file", check=False, store=tmp_path / "store")
    assert "not a whole bayesgate backup" in refused.stderr and not (tmp_path / "store").exists()
