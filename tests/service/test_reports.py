from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from tests.harness import eventually
from tests.service.sample_mail import message, scores, teach


def kinds(server):
    return [version["kind"] for version in server.call("GET", "/admin/models")["versions"]]


def test_a_delivered_copy_is_the_same_message(start_empty):
    server = start_empty()
    teach(server, range(5))
    before = scores(server)
    sent = f"From: a@example.com\nSubject: Hi\nX-Mailer: one\n\n{message('spam', 99)}\n"
    delivered = f"Received: by mx\nX-Spam-Flag: YES\n{sent}".replace("one", "two").replace("\n", "\r\n")

    def report(raw, label, reporter):
        query = {"label": label, "reporter": reporter, "decay": 1}
        return server.admin.post("/feedback", content=raw, params=query).json()

    first, retry = report(sent, "spam", "ann"), report(delivered, "spam", "ann")
    second, third = report(delivered, "spam", "bo"), report(delivered, "ham", "cy")
    assert [r["status"] for r in (first, retry, second, third)] == [
        "learned",
        "duplicate",
        "duplicate",
        "relabelled",
    ]
    assert first["id"] == retry["id"] != second["id"]
    assert third["spam_probability_after"] < third["spam_probability_before"]

    server.call("DELETE", f"/feedback/{third['id']}")
    assert report(sent, "spam", "bo")["status"] == "duplicate"
    for answer in (first, second):
        server.call("DELETE", f"/feedback/{answer['id']}")
    assert scores(server) == pytest.approx(before, abs=1e-9)
    assert server.http.get("/prior").json()["spam_prior"] == 0.5


def test_a_request_id_makes_a_retry_safe_even_after_a_rollback(start_empty):
    server = start_empty()
    first = server.report("cheap pills", "spam", request_id="r-1")
    server.call("POST", "/admin/rollback")
    assert server.report("cheap pills", "spam", request_id="r-1")["id"] == first["id"]
    reused = server.admin.post("/feedback", json={"text": "other", "label": "spam", "request_id": "r-1"})
    assert reused.status_code == 409
    assert server.report("cheap pills", "spam")["status"] == "learned"


def test_revoking_gives_the_scores_of_a_store_that_never_heard(start_empty, start_server, tmp_path):
    server = start_empty(checkpoint_reports=15)
    twin = start_server("--no-starter", store=tmp_path / "twin")
    for each in (server, twin):
        teach(each, range(10), reporter="ann")
        each.report(message("ham", 50), "ham", reporter="mallory")
    friday = datetime.now(UTC).isoformat()
    for number in range(30):
        server.report(message("ham", number), "spam", reporter="mallory")
        for each in (server, twin):
            teach(each, [100 + number], reporter="bo")
    eventually(lambda: "checkpoint" in kinds(server))
    poisoned_version = server.call("POST", "/admin/models")["version"]
    exported = server.admin.get(f"/admin/models/{poisoned_version}/table").content
    poisoned = scores(server)
    assert poisoned != pytest.approx(scores(twin), abs=0.01)

    which = {"reporter": "mallory", "since": friday}
    assert server.admin.post("/admin/feedback/revoke?dry_run=true", json=which).json()["revoked"] == 30
    assert scores(server) == poisoned
    assert server.call("POST", "/admin/feedback/revoke", **which)["revoked"] == 30
    assert scores(server) == scores(twin)
    assert scores(server.restart()) == scores(twin)

    imported = server.admin.post("/admin/models/import", content=exported).json()["version"]
    for version in (poisoned_version, imported):
        server.call("POST", f"/admin/models/{version}/activate")
        assert scores(server) == scores(twin)
    assert server.call("GET", "/admin/feedback", status="revoked")["total"] == 30


def test_reports_past_the_cap_wait_for_the_operator(start_empty):
    server = start_empty(reporter_daily_cap=2, anonymous_daily_cap=3)

    def statuses(client, reporter, numbers):
        sent = ({"text": message("spam", n), "label": "spam", "reporter": reporter} for n in numbers)
        return [client.post("/feedback", json=body).json()["status"] for body in sent]

    assert statuses(server.relay, "ann", [0, 1]) == ["learned"] * 2
    assert statuses(server.relay, None, [10, 11, 12, 13]) == ["learned"] * 3 + ["held"]
    assert statuses(server.admin, "ann", [20]) == ["learned"]
    before = scores(server)
    assert statuses(server.relay, "ann", [2, 3, 3, 0]) == ["held", "held", "held", "duplicate"]
    assert scores(server) == before
    ann = server.call("GET", "/admin/reporters")["reporters"][0]
    assert (ann["reporter"], ann["reports"], ann["held"]) == ("ann", 5, 2)

    assert server.call("POST", "/admin/feedback/accept", reporter="ann")["accepted"] == 2
    accepted = scores(server)
    assert accepted != before and scores(server.restart()) == accepted
    for report in server.call("GET", "/admin/feedback", status="accepted")["reports"]:
        server.call("POST", "/admin/feedback/revoke", id=report["id"])
    assert scores(server) == before

    server.call("PATCH", "/admin/policy", learning=False)
    assert statuses(server.admin, "bo", [30]) == ["held"]
    assert server.call("POST", "/admin/feedback/revoke", status="held")["revoked"] == 2
    assert server.call("POST", "/admin/feedback/accept")["accepted"] == 0
    assert scores(server) == before


def test_reports_are_listed_in_pages_without_their_text(start_empty):
    server = start_empty()
    teach(server, range(3), reporter="o'brien\0<b>")
    first = server.call("GET", "/admin/feedback", limit=4)
    rest = server.call("GET", "/admin/feedback", limit=4, before=first["next_before"])
    listed = first["reports"] + rest["reports"]
    assert [report["id"] for report in listed] == [7, 6, 5, 4, 3, 2] and rest["next_before"] is None
    assert "refsx" not in str(listed) + server.log
    one = server.call("GET", "/admin/feedback", since=listed[2]["at"], until=listed[2]["at"])
    assert one["reports"] == [listed[2]]
    assert server.call("GET", "/admin/feedback", reporter=listed[0]["reporter"])["total"] == 6


def test_old_text_expires_and_a_revoke_that_needs_it_says_what_to_do(start_empty, database_url):
    server = start_empty(checkpoint_reports=4, retention_reports=30)
    old = server.report("Hushed Words, Exactly!", "ham", reporter="ann")
    for number in range(20):
        checkpoints = len(server.call("GET", "/admin/history")["history"])
        teach(server, [number], reporter="bo")
        if number % 5 == 4:
            teach(server, [100 + number, 200 + number], reporter="bo")
            eventually(lambda known=checkpoints: len(server.call("GET", "/admin/history")["history"]) > known)
    server.report("cheap pills", "ham", reporter="cy")
    before = scores(server)

    def revoking(**which):
        return server.admin.post("/admin/feedback/revoke", json=which)

    eventually(lambda: revoking(reporter="bo", dry_run=True).status_code == 409)
    assert "Instead, " in revoking(reporter="bo").json()["detail"]
    assert server.admin.delete(f"/feedback/{old['id']}").status_code in (404, 409)
    if not database_url:
        stored = [path for path in server.store.rglob("*") if path.is_file()]
        eventually(lambda: not any(b"Hushed Words" in p.read_bytes() for p in stored if p.exists()))
    assert scores(server.restart()) == before
    assert revoking(reporter="cy").json()["revoked"] == 1
    assert server.report("Hushed Words, Exactly!", "spam")["status"] == "relabelled"


def test_enforcing_begins_with_enough_of_the_sites_own_mail(start_server):
    server = start_server(enforce_after=10, threshold=0.7)
    spam = message("spam", 500)
    server.call("POST", f"/admin/models/{server.call('POST', '/admin/models')['version']}/activate")
    teach(server, range(9))
    assert (server.score(spam)["label"], server.score(spam)["action"]) == ("spam", "accept")
    teach(server, [9])
    assert server.score(spam)["action"] == "flag"
    server.call("PATCH", "/admin/policy", block_threshold=0.7)
    assert (server.score(spam)["action"], server.score(spam, threshold=1)["action"]) == ("block", "accept")
    server.call("PATCH", "/admin/policy", shadow=True)
    assert (server.score(spam)["label"], server.score(spam)["action"]) == ("spam", "accept")
    server.call("POST", "/admin/rollback")
    assert not server.score(spam)["enforcing"]
    assert server.call("GET", "/admin/policy")["block_threshold"] == 0.7


def test_stats_count_flags_and_corrections_by_version_across_restarts(start_empty):
    server = start_empty(threshold=0.7)
    teach(server, range(10))
    version = server.call("POST", "/admin/models")["version"]
    for label in ("spam", "spam", "spam", "ham"):
        server.score(message(label, 77))
    server.report(message("spam", 77), "ham")
    metrics = server.http.get("/metrics").text
    assert f'bayesgate_corrections_total{{kind="false_positive",version="{version}"}} 1.0' in metrics
    assert "bayesgate_score_seconds_count 4.0" in metrics
    server.stop()
    latest = server.start().call("GET", "/admin/stats")["versions"][-1]
    assert (latest["version"], latest["flag_rate"], latest["correction_rate"]) == (version, 0.75, 0.25)


def test_reports_that_arrive_together_are_capped_and_counted_as_if_one_by_one(start_empty):
    server = start_empty(reporter_daily_cap=10)
    flood = [{"text": message("spam", number), "reporter": "flood"} for number in range(30)]
    crowd = [{"text": "the same message", "reporter": f"user{number}"} for number in range(10)]
    retries = [{"text": "sent again and again", "request_id": "once"}] * 10
    clashes = [{"text": f"another message {number}", "request_id": "shared"} for number in range(10)]

    def status(report):
        reply = server.relay.post("/feedback", json=report | {"label": "spam"}).json()
        return reply.get("status") or reply["error"]

    with ThreadPoolExecutor(30) as pool:
        outcomes = [Counter(pool.map(status, reports)) for reports in (flood, crowd, retries, clashes)]
    once = {"learned": 1, "duplicate": 9}
    assert outcomes == [{"learned": 10, "held": 20}, once, once, {"learned": 1, "conflict": 9}]
    assert server.call("GET", "/admin/feedback")["total"] == 42
    assert scores(server) == scores(server.restart())
