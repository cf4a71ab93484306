"""Revoking, reinstating, and the retention that bounds both."""

from bayesgate.clock import RateLimit
from bayesgate.ledger import revoking
from bayesgate.mail import read_text
from tests.harness import eventually
from tests.service.history import as_if_revoked_in_format_1, checkpoint_and_tidy, date, in_keeper
from tests.service.sample_mail import message, scores, teach, train


def revoke(server, **which):
    return server.call("POST", "/admin/feedback/revoke", **which)


def reinstate(server, **which):
    return server.call("POST", "/admin/feedback/reinstate", **which)


def statuses(server):
    return [each["status"] for each in server.call("GET", "/admin/feedback")["reports"]]


def test_a_reinstated_revoke_is_as_if_it_had_never_been_also_across_switches(
    start_empty, start_server, tmp_path
):
    server, never_revoked = start_empty(), start_server("--no-starter", store=tmp_path / "twin")
    for each in (server, never_revoked):
        teach(each, range(3), reporter="ann")
        teach(each, range(2, 6), reporter="bo")
        each.report(message("spam", 1), "ham", reporter="bo")
        each.call("DELETE", f"/feedback/{each.report(message('ham', 9), 'spam', reporter='bo')['id']}")
    revision = revoke(server, reporter="bo")["revision"]
    saved = []
    for each in (server, never_revoked):
        teach(each, range(5, 8), reporter="ann")
        saved.append(each.call("POST", "/admin/models")["version"])
        train(each, "--activate", "--force")
    without_bo = scores(server)
    assert reinstate(server, revoke=revision, dry_run=True)["reinstated"] == 9
    assert scores(server) == without_bo != scores(never_revoked)

    assert reinstate(server, revoke=revision)["reinstated"] == 9
    assert scores(server) == scores(server.restart()) == scores(never_revoked)
    assert statuses(server)[6:] == statuses(never_revoked)[6:]
    for each, version in zip((server, never_revoked), saved, strict=True):
        each.call("POST", f"/admin/models/{version}/activate", force=True)
    assert scores(server) == scores(never_revoked)
    for each in (server, never_revoked):
        revoke(each, reporter="ann")
    assert scores(server) == scores(never_revoked)
    assert reinstate(server, revoke=revision)["reinstated"] == 0


def test_another_node_takes_a_reinstatement(start_empty, database_url, tmp_path):
    server = start_empty()
    other = start_empty(store=tmp_path / "other") if database_url else start_empty()
    teach(server, range(4), reporter="ann")
    taught = scores(server)
    revoke(server, reporter="ann")
    eventually(lambda: scores(other) == scores(server) != taught)
    reinstate(server, reporter="ann")
    eventually(lambda: scores(other) == taught)


def test_discarded_held_reports_are_called_held_and_can_wait_again(start_empty):
    server = start_empty(learning=False)
    teach(server, range(2), reporter="ann")
    assert revoke(server, reporter="ann", status="held")["held"] == 4
    detail = server.call("GET", "/admin/history")["history"][0]["detail"]
    assert (detail["revoked"], detail["held"]) == (4, 4)
    assert reinstate(server, reporter="ann")["held"] == 4
    assert server.call("POST", "/admin/feedback/accept", reporter="ann")["accepted"] == 4
    accepted = scores(server)
    revoke(server, reporter="ann")
    assert scores(server) != accepted
    reinstate(server, reporter="ann")
    assert scores(server) == accepted and set(statuses(server)) == {"accepted"}


def test_reports_that_an_earlier_release_revoked_get_their_statuses_back(start_empty):
    server = start_empty()
    teach(server, [0], reporter="ann")
    server.call("PATCH", "/admin/policy", learning=False)
    held = [server.report(text, "spam", reporter="ann")["id"] for text in ("casino", "prize")]
    server.call("POST", "/admin/feedback/accept", id=held[0])
    before = scores(server), statuses(server)
    revoke(server, reporter="ann")
    as_if_revoked_in_format_1(server)
    reinstate(server, reporter="ann")
    assert (scores(server), statuses(server)) == before
    assert before[1] == ["held", "accepted", "learned", "learned"]


def test_a_dry_run_counts_the_reports_that_the_period_leaves_out(start_empty):
    server = start_empty()
    teach(server, range(3), reporter="ann")
    teach(server, range(3, 5), reporter="ann")
    since = server.call("GET", "/admin/feedback")["reports"][3]["at"]
    answer = revoke(server, reporter="ann", since=since, dry_run=True)
    assert (answer["revoked"], answer["outside_period"]) == (4, 6)


def test_a_reporter_who_gives_either_label_far_more_than_others_stands_out(start_server):
    server = start_server("--no-starter", learning=False)
    for name, label, count in (
        ("ann", "ham", 110),
        ("bo", "spam", 100),
        ("cy", "spam", 12),
        ("di", "spam", 12),
    ):
        for number in range(count):
            server.report(message(label, number), label, reporter=name)
    answer = server.call("GET", "/admin/reporters", status="held", limit=1)
    assert [each["reporter"] for each in answer["reporters"]] == ["ann"]
    assert answer["standing_out"] == [
        {"reporter": "ann", "label": "ham", "spam": 0, "typical_spam": 12, "ham": 110, "typical_ham": 0},
        {"reporter": "bo", "label": "spam", "spam": 100, "typical_spam": 12, "ham": 0, "typical_ham": 0},
    ]
    assert (answer["totals"]["reporters"], answer["totals"]["held_spam"]) == (4, 124)
    assert server.call("GET", "/admin/reporters", order="spam")["reporters"][0]["reporter"] == "bo"


def test_reports_that_were_taken_back_and_the_operators_own_do_not_stand_out(start_empty):
    server = start_empty(learning=False)

    def named():
        return [each["reporter"] for each in server.call("GET", "/admin/reporters")["standing_out"]]

    server.report(message("spam", 0), "spam", reporter="ann")
    server.call("POST", "/admin/rules", effect="block", sender="a.example")
    operator = server.call("GET", "/admin/rules")["rules"][0]["actor"]
    for name in (operator, "bo"):
        ids = [server.report(message("spam", n), "spam", reporter=name)["id"] for n in range(100)]
    assert named() == ["bo"]
    server.call("DELETE", f"/feedback/{ids[0]}")
    assert named() == []


def test_expired_reports_are_not_reinstated(start_empty):
    server = start_empty()
    teach(server, range(2), reporter="ann")
    revoke(server, reporter="ann")
    date(server, -100)
    checkpoint_and_tidy(server)
    refused = server.admin.post("/admin/feedback/reinstate", json={"reporter": "ann"})
    assert refused.status_code == 409 and "the text of 4 of these reports has expired" in refused.text
    assert set(statuses(server)) == {"revoked"}


def test_rollback_works_after_the_report_between_two_saves_was_revoked_and_expired(start_empty):
    server = start_empty()
    teach(server, range(2))
    server.call("POST", "/admin/models")
    clean = scores(server)
    mistake = server.report(message("ham", 5), "spam")["id"]
    server.call("POST", "/admin/models")
    revoke(server, id=mistake)
    for number in range(6, 10):
        teach(server, [number])
        date(server, -100)
        checkpoint_and_tidy(server)
    server.call("POST", "/admin/rollback")
    assert scores(server) == clean


def test_rollback_passes_over_a_save_that_cannot_be_rebuilt_and_says_so(start_empty):
    server = start_empty()
    teach(server, range(2))
    first, clean = server.call("POST", "/admin/models")["version"], scores(server)
    teach(server, [4])
    mistake = server.report(message("ham", 5), "spam")["id"]
    second = server.call("POST", "/admin/models")["version"]
    revoke(server, id=mistake)
    teach(server, [5])
    server.call("POST", "/admin/models")
    for number in range(6, 10):
        teach(server, [number])
        date(server, -100)
        checkpoint_and_tidy(server)
    server.call("POST", "/admin/rollback")
    answer = server.call("POST", "/admin/rollback")
    assert (answer["model_version"], scores(server)) == (first, clean)
    assert [each["version"] for each in answer["passed_over"]] == [second]


def can_forget(server, report_id):
    """Only while its text is kept."""
    return server.admin.delete(f"/feedback/{report_id}").status_code == 200


def test_a_wrong_clock_neither_stops_expiry_nor_hastens_it(start_empty):
    server = start_empty()
    ids = [server.report(message("spam", number), "spam")["id"] for number in range(10)]
    date(server, -100, last=ids[5])
    date(server, 3650, ids[0], ids[0])
    date(server, -10, ids[2], ids[2])  # it was in the future when it was made
    date(server, -9000, ids[8], ids[8])
    checkpoint_and_tidy(server)
    assert [can_forget(server, each) for each in ids] == [False] * 6 + [True] * 4


def test_retractions_past_their_share_of_the_time_wait_and_share_one_rebuild(start_empty, monkeypatch):
    server = start_empty()
    teach(server, range(3))
    before, texts = scores(server), [message("ham", number) for number in range(10, 14)]
    for text in texts:
        server.report(text, "spam", reporter="ann")

    def retract(text, reporter="ann"):
        return in_keeper(server, revoking.retract, read_text(text), reporter)

    assert not retract(texts[0], "bo") and retract(texts[0]) and not retract(texts[0])
    after_one = scores(server)
    with monkeypatch.context() as spent:
        spent.setattr(RateLimit, "is_spent", lambda _: True)
        assert all(map(retract, texts[1:]))
        assert statuses(server)[:4] == ["forgotten"] * 4
        assert scores(server.restart()) == after_one != before
    eventually(lambda: scores(server) == before)
    history = server.call("GET", "/admin/history")["history"]
    assert [each["detail"]["revoked"] for each in history if each["kind"] == "revoke"] == [3, 1]
    assert reinstate(server, reporter="ann")["reinstated"] == 0
