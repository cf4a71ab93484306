import json
import threading

import httpx
import pytest

from tests.harness import run_process
from tests.service.sample_mail import deliver, message, scores, shell, teach, train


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
    last_switch = server.call("GET", "/admin/models")["last_switch"]
    assert server.admin.post("/admin/rollback", json={"expected_target": "v1"}).status_code == 409
    assert server.call("POST", "/admin/rollback", expected_switch=last_switch)["model_version"] == landing
    assert server.admin.post("/admin/rollback", json={"expected_switch": last_switch}).status_code == 409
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
    saved = server.call("POST", "/admin/models")["revision"]
    as_saved = scores(server)
    teach(server, [9])
    statuses = [
        server.admin.post("/admin/rollback", json={"expected_switch": saved}).status_code for _ in range(2)
    ]
    assert statuses == [200, 409] and scores(server) == as_saved
    assert server.call("POST", "/admin/rollback")["model_version"] == "v1"
    assert server.admin.post("/admin/rollback").status_code == 409


def test_a_second_tab_cannot_roll_back_again_after_a_report(start_empty):
    server = start_empty()
    teach(server, range(3))
    server.call("POST", "/admin/models")
    server.call("POST", f"/admin/models/{train(server, swapped=True)}/activate", force=True)
    server.call("POST", "/admin/models")
    teach(server, [5])
    seen = server.call("POST", "/admin/rollback", dry_run=True)["last_switch"]
    assert seen == server.call("GET", "/admin/models")["last_switch"]

    first = server.call("POST", "/admin/rollback", expected_switch=seen)
    teach(server, [6])
    with_the_report = scores(server)
    for path in ("/admin/rollback", "/admin/models/v1/activate"):
        second = server.admin.post(path, json={"expected_switch": seen})
        assert (second.status_code, second.json()["last_switch"]) == (409, first["revision"])
        assert "admin@127.0.0.1 already rolled back" in second.json()["detail"]
    assert scores(server) == with_the_report


def test_a_dry_run_says_that_filtering_stops_and_how_many_reports_go(start_empty):
    server = start_empty(enforce_after=10)
    trained = train(server, "--activate")
    teach(server, range(3))
    server.call("DELETE", f"/feedback/{server.report(message('spam', 9), 'spam')['id']}")

    def effects(path, **how):
        answer = server.call("POST", path, dry_run=True, **how)
        return answer["stops_filtering"], answer["reports_dropped"], answer["reports_kept"]

    assert effects("/admin/rollback") == (True, 6, 0)
    assert effects("/admin/models/v1/activate", keep_feedback=True) == (True, 0, 6)
    assert effects(f"/admin/models/{trained}/activate") == (False, 6, 0)
    refused = server.admin.post("/admin/rollback", json={"keep_enforcing": True})
    assert refused.status_code == 409 and "filtering would stop" in refused.json()["detail"]
    assert server.score("lunch")["enforcing"]


def test_a_retried_save_makes_no_second_version(start_empty):
    server = start_empty()
    teach(server, range(2))
    first, again = (server.call("POST", "/admin/models", request_id=name) for name in ("one", None))
    teach(server, [3])
    late = server.call("POST", "/admin/models", request_id="one")
    assert [(each["version"], each["created"]) for each in (first, again, late)] == [
        ("v2", True),
        ("v2", False),
        ("v2", False),
    ]
    assert server.call("POST", "/admin/models")["version"] == "v3"


def test_a_rollback_goes_past_what_the_service_taught_itself(start_empty):
    server = start_empty(enforce_after=4)
    teach(server, range(2))
    first = server.call("POST", "/admin/models")["version"]
    teach(server, range(2, 4))
    server.call("POST", "/admin/models")
    as_saved = scores(server)
    deliver(server, " ".join(message("ham", number) for number in range(4)), "ann@site.example")
    server.flush()
    assert scores(server) != as_saved

    answer = server.call("POST", "/admin/rollback")
    assert (answer["model_version"], answer["reports_dropped"], answer["self_learned_dropped"]) == (
        first,
        4,
        1,
    )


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
        (json.dumps(table | {"format": 99}), "newer"),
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


@pytest.mark.slow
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
    refused = run_process("serve", "--store", server.store, "--port", server.port, check=False)
    assert refused.returncode == 1 and saved in refused.stderr and "Traceback" not in refused.stderr
    shell(server, "models", "rollback", "--keep-feedback")
    assert server.start().report(message("spam", 0), "spam")["status"] == "duplicate"


@pytest.mark.slow
def test_switching_under_load_fails_no_request_and_mixes_no_models(start_empty_process):
    server = start_empty_process(workers=2)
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
