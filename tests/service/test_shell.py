import json

from tests.harness import Server, bearer, run_cli
from tests.service.sample_mail import message, scores, shell, teach, train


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
