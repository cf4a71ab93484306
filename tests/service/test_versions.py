import json
import threading

import httpx

from tests.harness import run_cli
from tests.service.sample_mail import message, scores, shell, teach, train


def test_a_switch_is_exact_and_loses_nothing(start_empty):
    server = start_empty()
    trained = train(server, "--activate")
    as_trained = scores(server)
    teach(server, range(5))
    with_reports = scores(server)
    server.call("POST", f"/admin/models/{trained}/activate")
    assert scores(server) == as_trained

    landing = server.call("POST", "/admin/rollback", dry_run=True)["model_version"]
    assert scores(server) == as_trained
    assert server.admin.post("/admin/rollback", json={"expected_target": "v1"}).status_code == 409
    assert server.call("POST", "/admin/rollback", expected_version=trained)["model_version"] == landing
    assert server.admin.post("/admin/rollback", json={"expected_version": trained}).status_code == 409
    assert scores(server) == with_reports
    history = server.call("GET", "/admin/history")["history"]
    assert (history[0]["kind"], history[0]["actor"], history[0]["detail"]["to"]) == (
        "rollback",
        "admin@127.0.0.1",
        landing,
    )


def test_a_retried_rollback_does_not_go_back_twice_when_the_name_stays(start_empty):
    server = start_empty()
    teach(server, range(3))
    saved = server.call("POST", "/admin/models")["version"]
    as_saved = scores(server)
    teach(server, [9])
    statuses = [
        server.admin.post("/admin/rollback", json={"expected_version": saved}).status_code for _ in range(2)
    ]
    assert statuses == [200, 409] and scores(server) == as_saved
    assert server.call("POST", "/admin/rollback")["model_version"] == "v1"
    assert server.admin.post("/admin/rollback").status_code == 409


def test_a_candidate_that_flags_more_good_mail_needs_force(start_empty):
    server = start_empty()
    good, bad = train(server, "--activate"), train(server, swapped=True)
    teach(server, range(20))
    refused = server.admin.post(f"/admin/models/{bad}/activate")
    assert refused.status_code == 409
    assert refused.json()["check"] == {
        "ham_reports": 20,
        "live_flags": 0,
        "candidate_flags": 20,
        "worse": True,
    }
    assert server.score("lunch")["model_version"] == good
    moved = server.call("GET", f"/admin/models/{good}/compare/{bad}")["tokens"][0]
    assert moved["before"] * moved["after"] < 0

    server.call("POST", f"/admin/models/{bad}/activate", force=True)
    # The live model now gets these right only because it was told: that is no reason to refuse its like.
    for number in range(100, 130):
        server.report(message("ham", number), "ham")
    assert server.score(message("ham", 120))["label"] == "ham"
    assert server.call("POST", f"/admin/models/{bad}/activate")["check"]["worse"] is False


def test_an_exported_table_scores_alike_elsewhere_and_a_bad_one_is_refused(
    start_empty, start_server, tmp_path
):
    server, other = start_empty(), start_server(store=tmp_path / "other")
    teach(server, range(5))
    version = server.call("POST", "/admin/models")["version"]
    exported = server.admin.get(f"/admin/models/{version}/table").content
    table = json.loads(exported)
    for bad, cause in (
        (exported[: len(exported) // 2], "cut short"),
        (exported.replace(b"casino", b"kasino"), "checksum"),
        (json.dumps(table | {"format": 2}), "newer"),
    ):
        refused = other.admin.post("/admin/models/import", content=bad)
        assert (refused.status_code, cause in refused.json()["detail"]) == (422, True)
    imported = other.admin.post("/admin/models/import", content=json.dumps(table, indent=2)).json()["version"]
    assert imported == "v2"
    other.call("POST", "/admin/models/v2/activate")
    assert scores(other) == scores(server)
    assert other.report(message("spam", 0), "spam")["status"] == "learned"


def test_a_damaged_version_never_replaces_the_live_one(start_server):
    server = start_server("--no-starter")
    version = train(server)
    (server.store / "versions" / f"{version}.json").write_text("{")
    refused = server.admin.post(f"/admin/models/{version}/activate")
    assert (refused.status_code, version in refused.json()["detail"]) == (422, True)
    assert server.score("lunch")["model_version"] == "v1"
    server.call("DELETE", f"/admin/models/{version}")
    assert server.admin.get(f"/admin/models/{version}").status_code == 404


def test_a_damaged_live_table_is_rebuilt_or_can_be_left(start_server):
    server = start_server("--no-starter")
    trained = train(server, "--activate")
    teach(server, range(3))
    saved = server.call("POST", "/admin/models")["version"]
    before = scores(server)
    (server.store / "versions" / f"{saved}.json").write_text("")
    assert scores(server.restart()) == before

    server.stop()
    (server.store / "versions" / f"{trained}.json").unlink()
    refused = shell(server, "serve", "--port", server.port, check=False)
    assert refused.returncode == 1 and saved in refused.stderr and "Traceback" not in refused.stderr
    shell(server, "models", "rollback", "--keep-feedback")
    assert server.start().report(message("spam", 0), "spam")["status"] == "duplicate"


def test_switching_under_load_fails_no_request_and_mixes_no_models(start_empty):
    server = start_empty(workers=2)
    versions = [train(server), train(server, "--scheme", "bernoulli", "--stemming", swapped=True)]
    seen, done = set(), threading.Event()

    def load():
        with httpx.Client(base_url=server.url, verify=False) as client:
            while not done.is_set():
                verdict = client.post("/score", content="claiming casino prizes today").json()
                seen.add((verdict.get("model_version"), verdict.get("log_odds")))

    server.call("POST", f"/admin/models/{versions[0]}/activate")
    threads = [threading.Thread(target=load) for _ in range(4)]
    for thread in threads:
        thread.start()
    for version in versions * 25:
        server.call("POST", f"/admin/models/{version}/activate")
    alive = [thread.is_alive() for thread in threads]
    done.set()
    for thread in threads:
        thread.join()
    assert all(alive) and sorted(version for version, _ in seen) == versions


def test_a_mistyped_store_is_not_created(tmp_path):
    refused = run_cli("models", "rollback", "--store", tmp_path / "typo", check=False)
    assert refused.returncode == 1 and "no store" in refused.stderr
    assert not (tmp_path / "typo").exists()
