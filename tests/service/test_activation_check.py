"""The check before a switch, and what `train --activate` does with it."""

import json

from tests.service.sample_mail import message, scores, shell, teach, train


def check_of(server, version, **how):
    return server.call("POST", f"/admin/models/{version}/activate", dry_run=True, **how)["check"]


def test_a_candidate_that_flags_more_good_mail_needs_force(start_empty):
    server = start_empty(threshold=0.7)
    good, bad = train(server, "--activate", each=150), train(server, swapped=True, each=150)
    teach(server, range(20))
    refused = server.admin.post(f"/admin/models/{bad}/activate")
    assert refused.status_code == 409
    figures = {"ham_reports": 20, "live_flags": 0, "candidate_flags": 20}
    assert refused.json()["check"] == {"result": "failed", "worse": True, **figures}
    assert server.score("lunch")["model_version"] == good
    moved = server.call("GET", f"/admin/models/{good}/compare/{bad}")["tokens"][0]
    assert moved["before"] * moved["after"] < 0

    server.call("POST", f"/admin/models/{bad}/activate", force=True)
    server.call("POST", "/admin/feedback/revoke", since=0)
    # The live model now gets these right only because it was told: that is no reason to refuse its like.
    for number in range(100, 130):
        server.report(message("ham", number), "ham")
    assert server.score(message("ham", 120))["label"] == "ham"
    assert server.call("POST", f"/admin/models/{bad}/activate")["check"]["result"] == "passed"


def test_a_bad_version_does_not_pass_for_having_learned_the_test_messages(start_empty):
    server = start_empty(threshold=0.7)
    good = train(server, "--activate", each=150)
    server.call("POST", f"/admin/models/{train(server, swapped=True, each=150)}/activate")
    for number in range(30):
        server.report(message("ham", number), "ham")
    assert server.score(message("ham", 7))["label"] == "ham"
    bad = server.call("POST", "/admin/models")["version"]
    server.call("POST", f"/admin/models/{good}/activate")
    check = check_of(server, bad)
    assert (check["result"], check["live_flags"]) == ("failed", 0)


def test_mail_that_a_model_was_trained_on_is_nothing_to_check(start_empty):
    server = start_empty()
    trained = train(server)
    assert check_of(server, trained)["result"] == "nothing_to_check"
    teach(server, range(1000, 1010))
    check = check_of(server, trained)
    assert (check["result"], check["ham_reports"], check["worse"]) == ("nothing_to_check", 0, None)
    teach(server, range(10))
    assert check_of(server, trained)["ham_reports"] == 10


def test_the_model_that_is_tried_is_the_one_with_the_reports_replayed(start_empty):
    server = start_empty(threshold=0.7)
    good = train(server, "--activate")
    for number in range(200, 230):
        server.report(message("ham", number), "spam")
    for number in range(6):
        server.report(message("ham", number), "ham")
    assert check_of(server, good)["candidate_flags"] == 0
    assert check_of(server, good, keep_feedback=True)["candidate_flags"] > 0


def test_retraining_keeps_the_reports_unless_told_not_to(start_empty):
    server = start_empty()
    train(server, "--activate")
    as_trained = scores(server)
    teach(server, range(4), reporter="ann")
    corrected = scores(server)
    train(server, "--activate")
    assert scores(server) == corrected
    train(server, "--activate", "--no-keep-feedback")
    assert scores(server) == as_trained


def test_retraining_on_too_little_does_not_stop_filtering_unless_forced(start_empty, tmp_path):
    server = start_empty(enforce_after=20)
    live = train(server, "--activate")
    (tmp_path / "few.csv").write_text("label,text\nspam,casino prize\nham,lunch agenda\n")
    command = ("train", "--csv", tmp_path / "few.csv", "--activate")
    refused = shell(server, *command, check=False)
    assert (
        refused.returncode == 1 and "filtering would stop" in refused.stderr and "--force" in refused.stderr
    )
    assert server.score("lunch")["model_version"] == live
    assert json.loads(shell(server, *command, "--force", "--json").stdout)["stops_filtering"]
    assert not server.score("lunch")["enforcing"]
