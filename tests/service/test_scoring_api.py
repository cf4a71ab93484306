import asyncio
import base64
import gzip
import math
import threading
import zlib

import pytest

from bayesgate.errors import BayesgateError
from bayesgate.scoring.classifier import Classifier
from tests.harness import Server, bearer

SPAM = "Congratulations! You have won a free prize. Click here to claim your money now."
HAM = "Thanks for the notes from yesterday's meeting, I think the second patch looks right."
SECRET = "confidential-zebra"
AS_CURL = {"Content-Type": "application/x-www-form-urlencoded"}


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


@pytest.mark.parametrize(
    ("compress", "encoding"),
    [(gzip.compress, "gzip"), (gzip.compress, "identity"), (zlib.compress, "deflate")],
)
def test_a_compressed_body_is_scored_and_learned_as_what_it_holds(server, compress, encoding):
    raw, headers = f"Subject: {encoding}\n\nPacked minutes.".encode(), {"Content-Encoding": encoding}
    packed = server.http.post("/score", content=compress(raw), headers=headers)
    assert packed.json() == server.http.post("/score", content=raw).json()
    server.relay.post("/feedback?label=ham", content=compress(raw), headers=headers)
    assert server.relay.post("/feedback?label=ham", content=raw).json()["status"] == "duplicate"


@pytest.mark.parametrize(
    "form",
    [
        f"Name: Bob\nSubject: Question\nMessage: {SPAM}",
        f"From: bob@example.com\r\nSubject: Question\r\nComment: {SPAM}\r\nBob\r\n",
        f"Name: Bob\nSubject: Question\nMessage: {SPAM}\n\nRegards",
        f"price=low: {SPAM}",
        f"Name: Bob\nSubject: Question\nComments: {SPAM}\n\n-- \nSent from the contact form",
        f"Subject: Question\nYour message: {SPAM}\nFrom: Bob",
        f"Subject: Question\rYour message: {SPAM}\rFrom: Bob",
        "姓名: 张三\nSubject: 问题\n留言: 本公司有发票可以代开\n\n谢谢",
        "Subject: 问题\n留言\uff1a本公司有发票可以代开http://shop.example/",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_contact_form_that_is_posted_raw_is_scored_as_its_text(server, form, encoding):
    reply = server.http.post("/score", content=form.encode(encoding), headers=AS_CURL)
    assert reply.json() == server.score(form)


def test_rules_hold_for_mail_with_no_body_or_with_odd_headers(server):
    rule = server.call("POST", "/admin/rules", effect="block", sender="odd.example")["id"]
    for header, is_mail in (("Reply-To: b@c.example\nX-Mailer: Pine", True), ("Unheard-Of: 1", False)):
        raw = f"From: a@odd.example\nSubject: Hello\n{header}\n\n"
        verdict = server.call("POST", "/score", raw=raw, recipient="ann@site.example", explain="all")
        assert verdict["rule"] == rule
        assert ("subject:hello" in [each["token"] for each in verdict["evidence"]]) == is_mail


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
        ("POST", "/score", {"data": {"text": f"{SECRET} prize!"}}, 422, "form"),
        ("POST", "/score", {"data": {"name": "Bob", "message": SECRET}}, 422, "form"),
        ("POST", "/score", {"content": f"text={SECRET} prize", "headers": AS_CURL}, 422, "form"),
        ("POST", "/feedback?label=ham", {"files": {"file": SECRET}}, 422, "form"),
        ("POST", "/score", {"content": SECRET, "headers": {"Content-Encoding": "br"}}, 422, "compression"),
        ("POST", "/score", {"content": gzip.compress(b"x" * 2_000_001)}, 413, "2,000,000"),
        ("POST", "/score", {"content": gzip.compress(SECRET.encode())[:-5]}, 422, "gzip"),
        ("POST", "/score", {"content": ""}, 422, "empty"),
        ("POST", "/score", {"json": {"text": SECRET, "raw": SECRET}}, 422, "exactly one"),
        ("POST", "/score", {"json": {"text": [SECRET]}}, 422, "text"),
        ("POST", "/score", {"json": [SECRET]}, 422, "object"),
        ("POST", "/score?threshold=nan", {"content": SECRET}, 422, "threshold"),
        ("POST", "/score?treshold=0.5", {"content": SECRET}, 422, "treshold"),
        ("POST", "/score", {"content": b"x" * 2_000_001}, 413, "2,000,000"),
        ("POST", "/score/batch", {"json": {"messages": [{"text": "a"}] * 1001}}, 413, "1,000"),
        ("POST", "/score/batch", {"json": {"messages": [[]] * 200_000}}, 413, "values"),
        ("POST", "/score", {"json": {"text": "a", "recipient": ["a"] * 10_001}}, 422, "10000"),
        ("POST", "/score/batch", {"json": {"messages": [{}] * 101, "recipient": ["a"] * 1000}}, 413, "recip"),
        ("GET", "/score", {}, 405, "POST"),
        ("POST", "/feedback", {"content": SECRET}, 422, "label"),
        ("POST", "/feedback", {"json": {"text": SECRET, "label": "spam", "decay": 0}}, 422, "decay"),
        ("DELETE", "/feedback/999", {}, 404, "999"),
        ("DELETE", f"/feedback/{10**30}", {}, 422, "id"),
        ("DELETE", "/admin/models/v1?dry_run=true", {}, 422, "dry_run"),
        ("DELETE", "/admin/models/v1", {"json": {"dry_run": True}}, 422, "no options"),
        ("DELETE", "/admin/models/v1", {}, 409, "v1"),
        ("PUT", "/prior", {"json": {"spam_prior": 1}}, 422, "spam_prior"),
        ("PUT", "/prior", {"json": {"spam_prior": 0.5, "note": SECRET}}, 422, "note"),
        ("PUT", "/prior", {"content": "{" + SECRET}, 422, "not JSON"),
        (
            "PATCH",
            "/admin/policy",
            {"json": {"threshold": 0.5, "block_threshold": 0.2}},
            422,
            "below threshold",
        ),
        ("PATCH", "/admin/policy", {"json": {"threshold": 2}}, 422, "threshold"),
        ("PATCH", "/admin/policy", {"json": {"shadow": None}}, 422, "shadow"),
        ("POST", "/feedback?label=ham", {"json": {"text": SECRET, "label": "spam"}}, 422, "label is in both"),
        ("POST", "/feedback?label=ham&label=spam", {"content": SECRET}, 422, "label"),
        ("POST", "/score?threshold=0.5", {"json": {"text": SECRET, "threshold": 0.6}}, 422, "in both"),
        ("POST", "/score/batch?recipient=a", {"json": {"messages": [], "recipient": "b"}}, 422, "in both"),
        ("POST", "/admin/rollback?dry_run=true", {"json": {"dry_run": False}}, 422, "dry_run is in both"),
        ("POST", "/score?recipient=", {"content": SECRET}, 422, "recipient"),
        ("GET", "/admin/feedback?until=10000-01-01", {}, 422, "until"),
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


def test_query_and_body_may_both_give_an_option_if_they_agree(server):
    sent = {"text": SPAM, "threshold": 1, "recipient": ["a@example.com"]}
    assert (
        server.http.post("/score?threshold=1.0&recipient=a@example.com", json=sent).json()["threshold"] == 1
    )
    assert server.admin.post("/admin/models/v1/activate?dry_run=1", json={"dry_run": True}).is_success


@pytest.mark.parametrize("moment", ["9999-12-31T23:59:59.999999", "0001-01-01T00:00:00+23:00", "-9999999999"])
def test_the_ends_of_time_are_times_too(server, moment):
    for bound in ("since", "until"):
        for path in ("/admin/feedback", "/admin/reporters", "/admin/deliveries"):
            server.call("GET", path, **{bound: moment})
        server.call("POST", "/admin/feedback/revoke", dry_run=True, **{bound: moment})


def test_a_message_or_batch_at_its_limit_is_scored_and_one_past_it_is_refused(start_server):
    server = start_server(max_message_bytes=1_000, max_batch_messages=3)
    for path, client in (("/score", server.http), ("/feedback?label=spam", server.relay)):
        for size, status in ((1_000, 200), (1_001, 413)):
            assert client.post(path, content=b"x" * size).status_code == status
            assert client.post(path, content=iter([b"x" * 500, b"x" * (size - 500)])).status_code == status
    for count, status in ((3, 200), (4, 413)):
        assert (
            server.http.post("/score/batch", json={"messages": [{"text": "a"}] * count}).status_code == status
        )


def test_only_a_message_with_recipients_is_a_delivery(start_server):
    server = start_server()
    server.score(HAM)
    server.http.post("/score?recipient=a@example.com&recipient=b%2Bx@example.com&queue_id=Q1", content=HAM)
    batch = [{"text": HAM}, {"text": SPAM, "recipient": ["d@example.com"]}]
    server.call("POST", "/score/batch", messages=batch, recipient="c@example.com", mail_from="s@example.org")
    listed = server.call("GET", "/admin/deliveries")["deliveries"]
    assert [(each["recipients"], each["queue_id"]) for each in reversed(listed)] == [
        (["a@example.com", "b+x@example.com"], "Q1"),
        (["c@example.com"], ""),
        (["d@example.com"], ""),
    ]


def test_a_gateway_that_lists_more_recipients_than_any_mail_has_is_still_answered(server, monkeypatch):
    counts, judge = [], Classifier.judge

    def counting(classifier, question, *rest):
        counts.append(len(question.envelope.recipients))
        return judge(classifier, question, *rest)

    monkeypatch.setattr(Classifier, "judge", counting)
    reply = server.http.post("/checkv2", content=HAM, headers={"Rcpt": "a," * 30_000})
    assert not reply.json()["is_skipped"] and counts == [10_000]


def test_every_route_but_the_open_ones_needs_its_token(server):
    open_to_all = {
        "POST /score",
        "POST /score/batch",
        "POST /checkv2",
        "GET /prior",
        "GET /healthz",
        "GET /readyz",
        "GET /metrics",
    }
    reporting = {"POST /feedback", "POST /learnspam", "POST /learnham", "POST /mailbox"}
    for path, operations in server.http.get("/openapi.json").json()["paths"].items():
        for method in map(str.upper, operations):
            route = f"{method} {path}"
            stranger, guesser, relay = (
                server.http.request(method, path, headers=headers).status_code
                for headers in ({}, bearer("guess"), server.relay.headers)
            )
            assert (stranger == guesser == 401) == (route not in open_to_all), route
            assert (relay == 403) == (route not in {*open_to_all, *reporting}), route
            listed = [name for scheme in operations[method.lower()]["security"] for name in scheme]
            assert "admin_token" in listed and ("feedback_token" in listed) == (relay != 403), route
            assert ("score_token" in listed) == (route in open_to_all), route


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


def test_messages_are_scored_while_large_ones_take_every_thread(server):
    service, may_go_on = server.service, threading.Event()

    async def score_beside_them():
        large = asyncio.gather(*(service.sized(10**7, may_go_on.wait) for _ in range(8)))
        try:
            ordinary = asyncio.gather(*(service.score(HAM.encode() * 100, "http") for _ in range(100)))
            return await asyncio.wait_for(ordinary, 20)
        finally:
            may_go_on.set()
            await large

    assert server.portal.call(score_beside_them) == [server.score(HAM * 100)] * 100


def test_a_fault_costs_only_its_own_message_the_verdict(server, monkeypatch):
    service, judge = server.service, Classifier.judge

    def faulty(classifier, question, *rest):
        return 1 / 0 if SECRET.encode() in question.reading.text else judge(classifier, question, *rest)

    async def score_together():
        readings = [await service.read(text.encode()) for text in (SPAM, SECRET, HAM)]
        return await asyncio.gather(
            *(service.score(each, "http") for each in readings), return_exceptions=True
        )

    expected = [server.http.post("/score", content=text).json() for text in (SPAM, HAM)]
    monkeypatch.setattr(Classifier, "judge", faulty)
    spam, fault, ham = server.portal.call(score_together)
    assert [spam, ham] == expected and isinstance(fault, BayesgateError)
