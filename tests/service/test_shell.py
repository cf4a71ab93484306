import json
import subprocess
import sys
from contextlib import closing

import pytest

from bayesgate.operations import Activate
from bayesgate.runtime.control import ControlSocket
from bayesgate.runtime.shell import keeping
from bayesgate.versions import switching
from tests.harness import Server, bearer, environment, eventually, run_cli
from tests.service.history import in_keeper
from tests.service.sample_mail import message, scores, shell, teach, train
from tests.training.made_up_mail import write_folder, write_mbox


def answer(server, *arguments, **options):
    return json.loads(shell(server, *arguments, "--json", **options).stdout)


def everything(server):
    paths = ("/admin/models", "/admin/feedback", "/admin/history", "/admin/policy", "/prior")
    tables = [
        server.admin.get(f"/admin/models/{version['version']}/table").content
        for version in server.call("GET", "/admin/models")["versions"]
    ]
    return [server.call("GET", path) for path in paths], tables, scores(server)


def with_a_past(server):
    train(server, "--activate")
    teach(server, range(4), reporter="ann")
    server.call("POST", "/admin/models")
    teach(server, range(4, 6), reporter="bo")
    server.call("PUT", "/prior", spam_prior=0.3)
    return server


def test_the_shell_undoes_a_reporter_beside_the_service_and_without_it(start_empty, tmp_path):
    server = start_empty()
    teach(server, range(4), reporter="ann")
    clean = scores(server)
    teach(server, range(4, 9), reporter="mallory")
    assert answer(server, "feedback", "reporters")["reporters"][0]["reporter"] == "mallory"
    assert (
        answer(server, "feedback", "revoke", "--reporter", "mallory", "--since", "2020-01-01")["revoked"]
        == 10
    )
    assert scores(server) == clean
    assert answer(server, "feedback", "reinstate", "--reporter", "Mallory")["reinstated"] == 10
    assert scores(server) != clean
    answer(server, "feedback", "revoke", "--reporter", "mallory")

    server.stop()
    saved = answer(server, "models", "save")["version"]
    added = answer(server, "feedback", "add", "ham", "-", input=message("spam", 70))
    assert answer(server, "models", "compare", saved)["tokens"]
    answer(server, "feedback", "forget", added["id"])
    answer(server, "models", "decay", "0.5")
    assert answer(server, "models", "rollback")["model_version"] == saved
    answer(server, "models", "export", saved, tmp_path / "table.json")
    answer(
        server, "models", "activate", answer(server, "models", "import", tmp_path / "table.json")["version"]
    )
    assert answer(server, "models", "policy", "--shadow", "--threshold", "0.8")["shadow"] is True
    assert "rollback" in shell(server, "models", "history").stdout
    assert scores(server.start()) == clean and server.score("lunch")["threshold"] == 0.8


def test_a_backup_of_a_live_store_round_trips_exactly(start_empty, start_server, tmp_path):
    server = with_a_past(start_empty())
    backup = tmp_path / "store.backup"
    shell(server, "backup", backup)
    backed_up = everything(server)
    assert backup.stat().st_mode & 0o077 == 0

    run_cli("restore", backup, "--store", tmp_path / "restored")
    assert everything(start_server(store=tmp_path / "restored")) == backed_up

    server.call("POST", "/admin/feedback/revoke", reporter="ann")
    later = everything(server)
    assert "--force" in shell(server, "restore", backup, check=False).stderr
    (tmp_path / "cut.backup").write_bytes(backup.read_bytes()[:-9000])
    assert "cut.backup" in shell(server, "restore", tmp_path / "cut.backup", "--force", check=False).stderr
    replaced = answer(server, "restore", backup, "--force")["replaced_store_saved_as"]
    assert everything(server) == backed_up
    shell(server, "restore", replaced, "--force")
    assert everything(server) == later


def test_a_restored_store_keeps_its_generated_tokens(start_server, tmp_path):
    server = start_server("--no-starter", admin_token=None)
    shell(server, "backup", tmp_path / "backup")
    run_cli("restore", tmp_path / "backup", "--store", tmp_path / "new")
    with Server(tmp_path / "new", admin_token=None) as restored:
        token = bearer((server.store / "admin.token").read_text())
        assert restored.http.get("/admin/models", headers=token).status_code == 200


@pytest.mark.slow
def test_one_command_moves_a_store_into_postgresql(start_server, postgres, tmp_path):
    embedded, url = with_a_past(start_server("--no-starter")), postgres.new_database()
    shell(embedded, "migrate", "--database-url", url)
    node = start_server(store=tmp_path / "node", database_url=url)
    assert everything(node) == everything(embedded)
    assert "already holds" in shell(embedded, "migrate", "--database-url", url, check=False).stderr
    for server in (node, embedded):
        server.call("POST", "/admin/feedback/revoke", reporter="ann")
    assert scores(node) == scores(embedded)


def test_a_bad_setting_is_named(tmp_path):
    refused = run_cli("serve", "--store", tmp_path, check=False, threshold="high")
    assert refused.returncode == 1 and "threshold" in refused.stderr and "Traceback" not in refused.stderr


@pytest.mark.parametrize(
    "command",
    [
        "models rollback",
        "models policy --shadow",
        "score -",
        "feedback add ham -",
        "rules list",
        "backup copy",
    ],
)
def test_no_command_creates_a_store_by_accident(tmp_path, command):
    refused = run_cli(*command.split(), "--store", "typo", input="hello", cwd=tmp_path, check=False)
    assert refused.returncode == 1 and "no store" in refused.stderr
    assert not list(tmp_path.iterdir())


def test_the_policy_is_checked_against_the_settings_of_the_service(start_server):
    server = start_server("--no-starter", block_threshold=0.95, enforce_after=0)
    refused = shell(server, "models", "policy", "--threshold", 0.97, check=False)
    assert refused.returncode == 1 and "block_threshold 0.95" in refused.stderr

    policy = answer(server, "models", "policy", "--threshold", 0.6, "--no-self-learning", "--no-block")
    assert (policy["self_learning"], policy["block_threshold"]) == (False, None)
    assert server.score("lunch")["threshold"] == 0.6
    policy = answer(server, "models", "policy", "--auto-threshold", "--false-positive-budget", 0.01)
    assert (policy["threshold"], policy["false_positive_budget"]) == (None, 0.01)
    assert server.score("lunch")["threshold"] != 0.6


def test_a_command_fails_if_the_service_does_not_take_its_change(start_server, monkeypatch):
    server = start_server("--no-starter")
    server.stop()
    monkeypatch.setattr("bayesgate.runtime.control._FOLLOW_SECONDS", 0)
    with closing(ControlSocket(server.store, None)) as stuck:
        stuck.note(trouble="its table is damaged")
        assert answer(server, "models", "status")["model_version"] == "v1"
        failed = shell(server, "models", "policy", "--shadow", check=False)
    assert (failed.returncode, failed.stdout) == (1, "")
    assert "NOT taken it: its table is damaged" in failed.stderr


def test_a_service_that_cannot_load_its_model_does_not_seem_to_take_a_change(start_server, monkeypatch):
    server = start_server("--no-starter")
    version = train(server)
    in_keeper(server, _switch_behind_its_back, version)
    eventually(lambda: '"event":"trouble"' in server.log)
    monkeypatch.setattr("bayesgate.runtime.control._FOLLOW_SECONDS", 0.3)
    failed = shell(server, "models", "policy", "--shadow", check=False)
    assert not server.call("GET", "/admin/policy")["shadow"]
    assert failed.returncode == 1 and "NOT taken" in failed.stderr and version in failed.stderr


def _switch_behind_its_back(node, version):
    """As another node would, to a table that this one then cannot read."""
    with node.turn(), keeping(node.settings) as other:
        switching.activate(other, Activate(version=version))
        (node.store.tables.folder / f"{version}.json").write_text("{")


@pytest.mark.parametrize(("reply", "live"), [("n", "v2"), ("y", "v1")])
def test_a_person_is_asked_before_a_rollback_stops_filtering(start_server, monkeypatch, reply, live):
    server = start_server("--no-starter", enforce_after=10)
    train(server, "--activate")
    monkeypatch.setattr("bayesgate.cli.commands._is_at_a_terminal", lambda: True)
    done = shell(server, "models", "rollback", input=f"{reply}\n", check=False)
    assert "filtering would stop" in done.stderr
    assert server.score("lunch")["model_version"] == live


def test_a_number_out_of_range_is_refused(start_server):
    server = start_server("--no-starter")
    for command, cause in {
        "models stats --hours 99999999999999999999": "hours: ",
        "models history --before 99999999999999999999": "before: ",
        "models history --limit 99999999999999999999": "limit: ",
        "feedback list --before -99999999999999999999": "before: ",
        "models decay 0": "factor must be",
        "models prior nan": "spam_prior must be",
        "models policy --false-positive-budget 5": "false_positive_budget must be",
        "models policy --block-threshold high": "block_threshold",
        "models policy --threshold 0.9 --auto-threshold": "give either",
    }.items():
        refused = shell(server, *command.split(), check=False)
        assert refused.returncode and cause in refused.stderr, command


def test_folders_and_mboxes_are_reported_in_batches(start_server, tmp_path):
    server = start_server("--no-starter")
    write_folder(tmp_path / "mail" / "inbox", range(250), False)
    write_folder(tmp_path / "mail" / "Junk", range(3), True)
    write_mbox(tmp_path / "mail" / "box", range(248, 253), False)
    done = shell(server, "feedback", "add", "ham", tmp_path / "mail" / "*", "--json")
    counts = {name: json.loads(done.stdout)[name] for name in ("learned", "duplicate", "left_out")}
    assert counts == {"learned": 253, "duplicate": 2, "left_out": 1}
    assert "Junk" in done.stderr and "Reporting" in done.stderr

    again = shell(server, "feedback", "add", "ham", tmp_path / "mail" / "box", "missing", check=False)
    assert again.returncode == 1 and "5 reported, 1 unreadable" in again.stderr
    assert server.call("GET", "/admin/feedback")["total"] == 253


_HEAVY_IMPORTS = """
import atexit, sys
atexit.register(lambda: print("loaded:", *{"numba", "numpy", "sqlalchemy", "pydantic"} & set(sys.modules)))
from bayesgate.cli.main import main
main()
"""


def heavy_imports(server, command):
    done = subprocess.run(
        [sys.executable, "-c", _HEAVY_IMPORTS, *command.split()],
        env=environment(store=server.store),
        input="hello",
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1].split()[1:]


@pytest.mark.slow
def test_a_command_loads_no_library_that_it_does_not_need(start_server):
    server = start_server("--no-starter")
    on_the_ledger = [
        "models policy --shadow",
        "models list",
        "feedback list",
        "rules list",
        "deliveries",
    ]
    for command in [
        *on_the_ledger,
        "score -",
        "models status",
        "feedback reporters",
        "feedback revoke --reporter x",
    ]:
        assert heavy_imports(server, command) == [], command
    server.stop()
    for command in on_the_ledger:
        assert "numba" not in heavy_imports(server, command), command


def test_help_lists_the_commands_and_their_options():
    assert "serve" in run_cli("--help").stdout
    assert "port" in run_cli("serve", "--help").stdout
    # click 8.5 drops the help of an argument under an older typer.
    assert "Maildirs" in run_cli("score", "--help").stdout
