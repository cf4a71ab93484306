"""The trial before a switch, and what `train --activate` does with it."""

import json
import random

from tests.service.sample_mail import deliver, letter, message, report, scores, shell, teach, train

# Kinds of mail beside the usual two, each with words of its own.
KINDS = {
    "watches": "replica rolex watches discount luxury order now free shipping lowest price guaranteed",
    "club": "members choir sopranos bonus offer prize winner claim lottery jackpot cheap",
}


def of_kind(kind, number):
    if kind not in KINDS:
        return message(kind, number)
    return " ".join([*random.Random(f"{kind}{number}").sample(KINDS[kind].split(), 8), f"ref{kind}{number}"])


def trained_on(server, *arguments, each=150, **labels):
    """`labels` gives each kind of mail its label."""
    rows = [f"{label},{of_kind(kind, 1000 + n)}" for n in range(each) for kind, label in labels.items()]
    table = server.store.with_name("kinds.csv")
    table.write_text("\n".join(["label,text", *rows]))
    return shell(server, "train", "--csv", table, "--json", *arguments, check=False)


def version_of(done):
    return json.loads(done.stdout)["version"]


def traffic(server, *kinds, each=60):
    """Gives how many were flagged."""
    mail = [letter(f"{kind}{n}@example.net", of_kind(kind, n)) for n in range(each) for kind in kinds]
    return sum(deliver(server, raw, "ann@site.example")["action"] != "accept" for raw in mail)


def trial_of(server, version, **how):
    return server.call("GET", f"/admin/models/{version}/trial", **how)


def check_of(server, version, **how):
    return trial_of(server, version, **how)["check"]


def test_a_retrain_that_leaves_out_a_junk_folder_is_refused_with_the_figures(start_empty):
    server = start_empty()
    live = version_of(trained_on(server, "--activate", ham="ham", spam="spam", watches="spam"))
    caught = traffic(server, "ham", "spam", "watches")
    refused = trained_on(server, "--activate", ham="ham", spam="spam")
    assert refused.returncode == 1 and "where the live model flags" in refused.stderr
    assert server.score("lunch")["model_version"] == live

    candidate = server.call("GET", "/admin/models")["versions"][-1]["version"]
    trial = json.loads(shell(server, "models", "trial", candidate, "--json").stdout)
    assert trial == trial_of(server, candidate) and trial["check"]["result"] == "failed"
    recent = trial["recent_mail"]
    assert (recent["messages"], recent["flagged_before"], recent["newly_flagged"]) == (180, caught, 0)
    assert recent["newly_let_through"] == len(recent["changed"]) > 50
    assert f"and {recent['newly_let_through']} let through" in trial["check"]["summary"]
    changed = recent["changed"][0]
    logged = server.call("GET", f"/admin/deliveries/{changed['delivery']}")
    assert changed["sender"] == logged["sender"] and changed["sender"].startswith("watches")
    assert (changed["before"], changed["after"]) == ("flag", "accept")

    assert server.admin.post(f"/admin/models/{candidate}/activate").status_code == 409
    server.call("POST", f"/admin/models/{candidate}/activate", force=True)
    assert traffic(server, "ham", "spam", "watches") == recent["flagged_after"]


def test_swapped_labels_are_refused_also_when_training_took_in_all_recent_mail(start_empty, tmp_path):
    server = start_empty()
    train(server, "--activate", each=150)
    caught = traffic(server, "ham", "spam")
    for kind in ("ham", "spam"):
        (tmp_path / kind).mkdir()
        for n in range(150):
            (tmp_path / kind / f"{n}.eml").write_bytes(letter(f"{kind}{n}@example.net", of_kind(kind, n)))

    def retrain(inbox, junk):
        return shell(
            server, "train", "--ham", tmp_path / inbox, "--spam", tmp_path / junk, "--activate", check=False
        )

    refused = retrain("spam", "ham")
    assert refused.returncode == 1 and "trained on good mail as spam" in refused.stderr
    assert f"Of 120 recent deliveries, it flags 60 where the live model flags {caught}" in refused.stderr
    assert retrain("ham", "spam").returncode == 0


def test_a_few_messages_that_were_trained_on_are_no_sign_of_wrong_labels(start_empty):
    server = start_empty()
    train(server, "--activate", each=150)
    for number in range(1000, 1020):
        server.report(message("ham", number), "ham")
    check = check_of(server, train(server, swapped=True, each=150))
    assert check["trained_on"] == 20 and "trained on good mail as spam" not in check["summary"]


def test_a_model_that_learned_a_new_kind_passes_and_the_step_back_is_warned_of(start_empty):
    server = start_empty(threshold=0.7)
    before = train(server, "--activate", each=150)
    assert traffic(server, "club", each=120) > 30
    for number in range(120):
        raw = letter(f"club{number}@example.net", of_kind("club", number))
        server.admin.post(f"/feedback?label=ham&reporter=user{number % 7}", content=raw).raise_for_status()
    saved = server.call("POST", "/admin/models")["version"]

    back = trial_of(server, before)
    assert back["check"]["live_flags"] == 0 and back["check"]["candidate_flags"] > 30
    assert back["check"]["worse"] and "reported as good" in back["warnings"][1]
    server.call("POST", f"/admin/models/{before}/activate", force=True)
    check = server.call("POST", f"/admin/models/{saved}/activate")["check"]
    assert (check["result"], check["candidate_flags"]) == ("passed", 0) and check["live_flags"] > 30


def test_a_bad_live_model_cannot_keep_a_good_one_out_nor_come_back(start_empty):
    server = start_empty()
    bad, good = train(server, "--activate", swapped=True, each=150), train(server, each=150)
    traffic(server, "ham", "spam")
    assert server.call("GET", "/admin/feedback", reporter="(self)")["total"] > 0
    assert server.call("POST", f"/admin/models/{good}/activate")["check"]["result"] == "passed"
    assert server.admin.post(f"/admin/models/{bad}/activate").status_code == 409


def test_a_rollback_to_a_worse_model_is_warned_of_and_never_refused(start_empty):
    server = start_empty()
    train(server, "--activate", swapped=True, each=150)
    traffic(server, "ham", "spam")
    train(server, "--activate", each=150)
    preview = server.call("POST", "/admin/rollback", dry_run=True)
    assert preview["check"]["result"] == "failed" and "worse" in preview["warnings"][0]
    assert server.call("POST", "/admin/rollback")["recent_mail"] == preview["recent_mail"]
    assert server.score(message("ham", 1))["label"] == "spam"


def test_a_retrain_on_more_of_the_same_mail_passes(start_empty):
    server = start_empty()
    train(server, "--activate", each=150)
    traffic(server, "ham", "spam")
    done = trained_on(server, "--activate", each=300, ham="ham", spam="spam")
    check = json.loads(done.stdout)["check"]
    assert (check["result"], check["knows_too_little"]) == ("passed", False) and check["tried"] > 110


def test_a_candidate_that_flags_more_reported_good_mail_needs_force(start_empty):
    server = start_empty(threshold=0.7)
    good, bad = train(server, "--activate", each=150), train(server, swapped=True, each=150)
    teach(server, range(20))
    refused = server.admin.post(f"/admin/models/{bad}/activate")
    assert refused.status_code == 409
    figures = {"result": "failed", "worse": True, "ham_reports": 20, "live_flags": 0, "candidate_flags": 20}
    assert refused.json()["check"].items() >= figures.items()
    assert server.score("lunch")["model_version"] == good
    moved = server.call("GET", f"/admin/models/{good}/compare/{bad}")["tokens"][0]
    assert moved["before"] * moved["after"] < 0


def test_a_model_gets_no_credit_for_a_message_that_it_was_told_about(start_empty):
    server = start_empty(threshold=0.6)
    trained = train(server, "--activate", each=150)
    unrelated = [" ".join(f"{letter}{number}word" for letter in "abcdefgh") for number in range(40)]
    for text in unrelated:
        server.report(text, "spam")
    assert server.score(unrelated[0])["label"] == "spam"
    check = check_of(server, trained)
    assert check["result"] == "passed" and check["spam_reports"] > 35
    assert check["live_catches"] == check["candidate_catches"]


def test_one_user_cannot_keep_a_better_version_out(start_empty):
    server = start_empty()
    trained_on(server, "--activate", ham="ham", spam="spam")
    traffic(server, "ham", "watches", each=200)
    for number in range(200):
        report(server, letter(f"watches{number}@example.net", of_kind("watches", number)), "ham", "mal")
    better = version_of(trained_on(server, ham="ham", spam="spam", watches="spam"))
    assert server.call("POST", f"/admin/models/{better}/activate")["check"]["result"] == "passed"


def test_mail_that_a_model_was_trained_on_is_nothing_to_check(start_empty):
    server = start_empty()
    trained = train(server)
    assert check_of(server, trained)["result"] == "nothing_to_check"
    teach(server, range(1000, 1010))
    check = check_of(server, trained)
    assert (check["result"], check["ham_reports"], check["worse"]) == ("nothing_to_check", 0, None)
    assert check["knows_too_little"] and check["trained_on"] == 20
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
