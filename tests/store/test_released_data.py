"""What release 0.1.0 stored opens whole, and can still be undone exactly."""

import json

import pytest

from bayesgate.names import folded_name
from tests.harness import run_cli
from tests.store.made_up_mail import mail, own_word
from tests.store.released import ANSWERS, FOLDER, NAMED, agreement, cut_to, log_odds

SAME_LABELS = 0.97
COUNTS = ("version", "scored", "flagged", "blocked", "reports", "held", "false_positives", "false_negatives")


@pytest.fixture
def upgraded(start_server, released_store):
    return start_server(**released_store, enforce_after=20)


def assert_whole(server):
    for path in ("/admin/models", "/admin/history", "/admin/policy", "/prior"):
        assert cut_to(server.call("GET", path), ANSWERS[path]) == ANSWERS[path]
    reports = [
        each | {"reporter": folded_name(each["reporter"])} for each in ANSWERS["/admin/feedback"]["reports"]
    ]
    assert cut_to(server.call("GET", "/admin/feedback", limit=1000)["reports"], reports) == reports
    assert server.call("GET", "/admin/status")["own_mail"] == ANSWERS["/admin/status"]["own_mail"]
    counted = [
        {name: each[name] for name in (*COUNTS, "score_histogram")}
        for each in ANSWERS["/admin/stats"]["versions"]
    ]
    assert cut_to(server.call("GET", "/admin/stats")["versions"], counted) == counted
    assert agreement(server, "live") >= SAME_LABELS


def knows(server, label, number):
    word = own_word(label, number)
    return any(
        each["token"] == word and each["weight"] for each in server.score(word, explain="all")["evidence"]
    )


def test_the_store_opens_whole(upgraded):
    assert_whole(upgraded)
    for version in ANSWERS["/admin/models"]["versions"]:
        upgraded.call("POST", f"/admin/models/{version['version']}/activate", force=True)
        assert agreement(upgraded, version["version"]) >= SAME_LABELS, version


def test_the_backup_restores_whole(start_server, released_store):
    run_cli("restore", FOLDER / "store.backup", "--force", **released_store)
    assert_whole(start_server(**released_store))


def test_the_backup_restores_into_a_new_folder_with_its_tokens(start_server, tmp_path):
    before = (FOLDER / "store.backup").read_bytes()
    run_cli("restore", FOLDER / "store.backup", store=tmp_path / "store")
    server = start_server(admin_token=None, retention_days=1e5)
    assert agreement(server, "live") >= SAME_LABELS
    assert (FOLDER / "store.backup").read_bytes() == before


def test_the_exported_table_scores_as_it_did_in_another_store(start_server):
    server = start_server("--no-starter")
    imported = run_cli("models", "import", FOLDER / "table.json", "--json", store=server.store)
    server.call("POST", f"/admin/models/{json.loads(imported.stdout)['version']}/activate")
    server.call("PUT", "/prior", spam_prior=ANSWERS["/prior"]["spam_prior"])
    assert agreement(server, NAMED["last_save"]) >= SAME_LABELS


def test_old_reports_are_known_again_and_their_votes_stand(upgraded):
    def report(label, number, called, **options):
        reply = upgraded.admin.post(
            "/feedback", params={"label": called, **options}, content=mail(label, number)
        )
        return reply.raise_for_status().json()

    assert report("spam", 0, "spam", reporter="ANN@example.org")["id"] == NAMED["early_report"]
    assert report("spam", 15, "spam", reporter="operator", request_id="once")["status"] == "duplicate"
    assert all(
        report("ham", number, "ham", reporter="new")["status"] == "duplicate" for number in (1, 3, 6, 35)
    )

    # Four people voted on this one: ham, spam, spam, ham. Without the last vote it is spam.
    def leaning():
        return upgraded.score(own_word("ham", 13))["log_odds"] - upgraded.score("unheardof")["log_odds"]

    assert leaning() < 0
    (last,) = upgraded.call("GET", "/admin/feedback", reporter="")["reports"]
    upgraded.call("DELETE", f"/feedback/{last['id']}")
    assert leaning() > 0


def test_forgetting_takes_out_what_the_release_learned(upgraded):
    assert knows(upgraded, "spam", 0) and knows(upgraded, "spam", 34)
    upgraded.call("DELETE", f"/feedback/{NAMED['early_report']}")
    assert agreement(upgraded, "forget") >= SAME_LABELS
    upgraded.call("DELETE", f"/feedback/{NAMED['unsaved_report']}")
    assert not knows(upgraded, "spam", 0) and not knows(upgraded, "spam", 34)


def test_forgetting_every_report_leaves_only_the_trained_tokens(upgraded):
    for report in upgraded.call("GET", "/admin/feedback", limit=1000)["reports"]:
        if report["status"] not in ("revoked", "forgotten"):
            upgraded.call("DELETE", f"/feedback/{report['id']}")
    trained = upgraded.call("GET", f"/admin/models/{NAMED['trained']}")
    assert upgraded.call("GET", "/admin/status")["tokens"] == trained["tokens"]


def test_revoking_is_exact(upgraded):
    assert upgraded.call("POST", "/admin/feedback/revoke", reporter="王芳")["revoked"] == 7
    assert agreement(upgraded, "revoke") >= SAME_LABELS
    assert upgraded.call("POST", "/admin/feedback/revoke", reporter="Ann@example.ORG")["revoked"] == 10
    assert not any(knows(upgraded, "spam", number) for number in range(8)) and knows(upgraded, "spam", 30)
    assert log_odds(upgraded) == log_odds(upgraded.restart())

    upgraded.call("POST", "/admin/feedback/revoke", since="2000-01-01")
    without_reports = log_odds(upgraded)
    upgraded.call("POST", f"/admin/models/{NAMED['trained']}/activate", force=True)
    upgraded.call("POST", "/admin/decay", factor=0.9)  # as the release's operator did
    assert log_odds(upgraded) == without_reports


def test_rollback_is_exact_and_brings_no_revoked_report_back(upgraded):
    landed = []
    for expected in (NAMED["last_save"], NAMED["first_save"]):
        assert upgraded.call("POST", "/admin/rollback")["model_version"] == expected
        assert agreement(upgraded, expected) >= SAME_LABELS
        assert not knows(upgraded, "ham", 8) and not knows(upgraded, "spam", 34)
        landed.append(log_odds(upgraded))
    upgraded.call("POST", f"/admin/models/{NAMED['last_save']}/activate", force=True)
    assert log_odds(upgraded) == landed[0] != landed[1]


def test_held_reports_can_still_be_accepted(upgraded):
    assert not knows(upgraded, "spam", 22)
    assert upgraded.call("POST", "/admin/feedback/accept", reporter="eager")["accepted"] == 3
    assert knows(upgraded, "spam", 22) and agreement(upgraded, "accept") >= SAME_LABELS
