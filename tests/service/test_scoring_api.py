import base64
import math

import pytest

from tests.harness import Server, bearer

SPAM = "Congratulations! You have won a free prize. Click here to claim your money now."
HAM = "Thanks for the notes from yesterday's meeting, I think the second patch looks right."
SECRET = "confidential-zebra"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("scoring") / "store", max_message_bytes=2_000_000) as running:
        yield running


def test_the_starter_labels_mail_but_never_acts(server):
    spam, ham = (server.http.post("/score", content=text).json() for text in (SPAM, HAM))
    assert (spam["label"], ham["label"]) == ("spam", "ham")
    assert (spam["action"], spam["enforcing"]) == ("accept", False)
    assert "100 more spam and 100 more ham" in spam["notice"]
    assert spam["spam_probability"] + spam["ham_probability"] == pytest.approx(1)
    assert spam["log_odds"] == pytest.approx(math.log(spam["spam_probability"] / spam["ham_probability"]))


def test_every_form_of_one_message_gets_one_score(server):
    raw = f"From: a@example.com\nSubject: Hello\n\n{SPAM}"
    replies = [
        server.http.post("/score", content=raw),
        server.http.post(
            "/score", content=raw, headers={"Content-Type": "application/x-www-form-urlencoded"}
        ),
        server.http.post("/score", content=iter([raw[:20].encode(), raw[20:].encode()])),
        server.http.post("/score", json={"raw": raw}),
        server.http.post("/score", json={"raw_base64": base64.b64encode(raw.encode()).decode()}),
        server.http.post("/score", json={"text": SPAM, "subject": "Hello", "from": "a@example.com"}),
    ]
    assert len({reply.json()["log_odds"] for reply in replies}) == 1


def test_a_threshold_equal_to_the_probability_is_spam(server):
    probability = server.score(SPAM)["spam_probability"]
    assert server.score(SPAM, threshold=probability)["label"] == "spam"
    above = server.http.post("/score", content=SPAM, params={"threshold": math.nextafter(probability, 1)})
    assert above.json()["label"] == "ham"


@pytest.mark.parametrize("explain", [0, 3, "all"])
def test_evidence_adds_up_to_the_log_odds(server, explain):
    verdict = server.score(f"{SPAM} qqzzqq", explain=explain)
    weights = {item["token"]: item["weight"] for item in verdict["evidence"]}
    total = sum(weights.values()) + verdict["prior_log_odds"] + verdict["other_log_odds"]
    assert total == pytest.approx(verdict["log_odds"], abs=1e-9)
    assert weights["qqzzqq"] == 0 if explain == "all" else len(weights) == explain


def test_a_bad_item_of_a_batch_fails_alone(server):
    items = [{"text": SPAM}, {"txt": SECRET}, 7, {"raw": HAM, "threshold": 0}]
    reply = server.http.post("/score/batch", json={"messages": items})
    assert [r.get("label") or r["error"] for r in reply.json()["results"]] == [
        "spam",
        "invalid_input",
        "invalid_input",
        "spam",
    ]
    assert SECRET not in reply.text


def test_the_prior_moves_log_odds_by_its_logit(server):
    before, old = server.score(HAM)["log_odds"], server.http.get("/prior").json()["spam_prior"]
    assert server.call("PUT", "/prior", spam_prior=0.9)["spam_prior"] == 0.9
    moved = server.score(HAM)["log_odds"] - before
    assert server.call("DELETE", "/prior")["spam_prior"] == old
    assert moved == pytest.approx(math.log(9) - math.log(old / (1 - old)), abs=1e-12)


@pytest.mark.parametrize(
    ("method", "path", "sent", "status", "cause"),
    [
        ("POST", "/score", {"content": f'{{"text": "{SECRET}"}}'}, 422, "application/json"),
        ("POST", "/score", {"content": ""}, 422, "empty"),
        ("POST", "/score", {"json": {"text": SECRET, "raw": SECRET}}, 422, "exactly one"),
        ("POST", "/score", {"json": {"text": [SECRET]}}, 422, "text"),
        ("POST", "/score", {"json": [SECRET]}, 422, "object"),
        ("POST", "/score?threshold=nan", {"content": SECRET}, 422, "threshold"),
        ("POST", "/score?treshold=0.5", {"content": SECRET}, 422, "treshold"),
        ("POST", "/score", {"content": b"x" * 2_000_001}, 413, "2,000,000"),
        ("POST", "/score/batch", {"json": {"messages": [{"text": "a"}] * 1001}}, 413, "1,000"),
        ("POST", "/score/batch", {"json": {"messages": [[]] * 200_000}}, 413, "values"),
        ("GET", "/score", {}, 405, "POST"),
        ("POST", "/feedback", {"content": SECRET}, 422, "label"),
        ("POST", "/feedback", {"json": {"text": SECRET, "label": "spam", "decay": 0}}, 422, "decay"),
        ("DELETE", "/feedback/999", {}, 404, "999"),
        ("DELETE", f"/feedback/{10**30}", {}, 422, "id"),
        ("DELETE", "/admin/models/v1?dry_run=true", {}, 422, "no options"),
        ("DELETE", "/admin/models/v1", {}, 409, "v1"),
        ("PUT", "/prior", {"json": {"spam_prior": 1, "note": SECRET}}, 422, "spam_prior"),
        ("PUT", "/prior", {"content": "{" + SECRET}, 422, "not JSON"),
        ("PATCH", "/admin/policy", {"json": {"block_threshold": 0.2}}, 422, "below threshold"),
        ("PATCH", "/admin/policy", {"json": {"threshold": None}}, 422, "threshold"),
        ("POST", "/admin/feedback/revoke", {"json": {}}, 422, "which reports"),
        ("POST", "/admin/rollback", {"json": {"dryrun": True}}, 422, "dryrun"),
        ("POST", "/admin/models/v99/activate", {}, 404, "v99"),
        ("POST", "/admin/models/import", {"content": "[]"}, 422, "uploaded table"),
        ("GET", "/nowhere", {}, 404, "/docs"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause_and_never_echoes_mail(server, method, path, sent, status, cause):
    reply = server.admin.request(method, path, **sent)
    assert (reply.status_code, cause in reply.json()["detail"]) == (status, True), reply.text
    assert SECRET not in reply.text + server.log


def test_every_route_but_the_open_ones_needs_its_token(server):
    open_to_all = {
        "POST /score",
        "POST /score/batch",
        "GET /prior",
        "GET /healthz",
        "GET /readyz",
        "GET /metrics",
    }
    for path, operations in server.http.get("/openapi.json").json()["paths"].items():
        for method in map(str.upper, operations):
            route = f"{method} {path}"
            stranger, guesser, relay = (
                server.http.request(method, path, headers=headers).status_code
                for headers in ({}, bearer("guess"), server.relay.headers)
            )
            assert (stranger == guesser == 401) == (route not in open_to_all), route
            assert (relay == 403) == (route not in {*open_to_all, "POST /feedback"}), route


def test_evidence_and_fast_decay_need_more_trust(server):
    assert server.http.post("/score?explain=5", content=SPAM).status_code == 401
    assert (
        server.http.post("/score/batch", json={"messages": [{"text": SPAM, "explain": 1}]}).status_code == 401
    )
    assert server.relay.post("/score?explain=5", content=SPAM).status_code == 200
    assert server.relay.post("/feedback?label=spam&decay=0.9", content=SPAM).status_code == 403


def test_a_score_token_closes_scoring(start_server):
    server = start_server(score_token="for-scoring")
    assert server.http.post("/score", content=SPAM).status_code == 401
    assert server.http.get("/metrics").status_code == 401
    assert server.http.post("/score", content=SPAM, headers=bearer("for-scoring")).status_code == 200
    assert (
        server.http.post("/score?explain=1", content=SPAM, headers=bearer("for-scoring")).status_code == 403
    )


def test_generated_tokens_and_all_else_in_the_store_are_private(start_server):
    server = start_server(admin_token=None, feedback_token=None)
    token = (server.store / "admin.token").read_text()
    assert "admin.token" in server.log and token not in server.log
    server.restart()
    assert server.http.post("/feedback?label=ham", content=HAM, headers=bearer(token)).status_code == 200
    assert [path for path in server.store.rglob("*") if path.stat().st_mode & 0o077] == []


def test_commas_inside_a_string_are_not_json_values(server):
    text = 'say "a", [b], {c} \\ ' * 40_000
    assert server.score(text)["label"] in ("spam", "ham")
    assert server.http.post("/score/batch", json={"messages": [text, *[0] * 100_000]}).json() == {
        "error": "too_large",
        "detail": "the JSON holds more than 100,000 values",
    }


def test_base64_may_be_wrapped_but_not_cut_short(server):
    raw = b"Subject: prize\n\n" + b"claim your prize " * 20
    wrapped = base64.encodebytes(raw).decode()
    assert server.call("POST", "/score", raw_base64=wrapped) == server.http.post("/score", content=raw).json()
    assert "raw_base64" in server.http.post("/score", json={"raw_base64": wrapped[:9]}).json()["detail"]
