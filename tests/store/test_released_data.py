"""What earlier releases stored opens whole, and can still be undone exactly."""

import json

import pytest

from bayesgate.names import folded_name
from tests.harness import run_cli
from tests.service.sample_mail import deliver
from tests.store.handling import traces
from tests.store.made_up_mail import PRIVATE_WORDS, USERS, addressed_probes, mail, own_word
from tests.store.released import RELEASE_0_2_0, cut_to, log_odds

SAME_LABELS = 0.97
# Halfway between the spam probes' scores with and without what a correspondent takes off them.
FOR_PROBES = {"self_learning": False, "threshold": 0.93}
only_0_2_0 = pytest.mark.parametrize("release", [RELEASE_0_2_0], ids=str)
COUNTS = ("version", "scored", "flagged", "blocked", "reports", "held", "false_positives", "false_negatives")


@pytest.fixture
def upgraded(start_server, released_store):
    return start_server(**released_store, enforce_after=20)


def assert_whole(server, release, answers):
    for path in ("/admin/models", "/admin/history", "/admin/policy", "/prior"):
        assert cut_to(server.call("GET", path), answers[path]) == answers[path]
    reports = [
        each | {"reporter": folded_name(each["reporter"])}
        for each in answers["/admin/feedback"]["reports"]
        if each["reporter"] != "(self)"
    ]
    assert cut_to(server.call("GET", "/admin/feedback", limit=1000)["reports"], reports) == reports
    assert server.call("GET", "/admin/status")["own_mail"] == answers["/admin/status"]["own_mail"]
    counted = [
        {name: each[name] for name in (*COUNTS, "score_histogram")}
        for each in answers["/admin/stats"]["versions"]
    ]
    assert cut_to(server.call("GET", "/admin/stats")["versions"], counted) == counted
    assert release.agreement(server, "live") >= SAME_LABELS
    if "by_recipient" in answers:
        assert_senders_are_known(server, answers)


def assert_senders_are_known(server, answers):
    """Rules, correspondents and personal reports decide the deliveries that they decided then."""
    assert cut_to(server.call("GET", "/admin/rules"), answers["/admin/rules"]) == answers["/admin/rules"]
    server.call("PATCH", "/admin/policy", **FOR_PROBES)
    for name, user, message in addressed_probes():
        then = answers["by_recipient"][name]
        now = server.relay.post("/score", params={"recipient": user}, content=message).json()
        assert (now["action"], now.get("rule")) == (then["action"], then["rule"]), name


def knows(server, label, number):
    return knows_word(server, own_word(label, number))


def knows_word(server, word):
    return any(
        each["token"] == word and each["weight"] for each in server.score(word, explain="all")["evidence"]
    )


def test_the_store_opens_whole(release, upgraded):
    assert_whole(upgraded, release, release.answers_on(upgraded.settings["database_url"]))
    for version in release.answers["/admin/models"]["versions"]:
        upgraded.call("POST", f"/admin/models/{version['version']}/activate", force=True)
        assert release.agreement(upgraded, version["version"]) >= SAME_LABELS, version


def test_the_backup_restores_whole(release, start_server, released_store):
    run_cli("restore", release.folder / "store.backup", "--force", **released_store)
    assert_whole(start_server(**released_store, enforce_after=20), release, release.answers)


def test_the_backup_restores_into_a_new_folder_with_its_tokens(release, start_server, tmp_path):
    before = (release.folder / "store.backup").read_bytes()
    run_cli("restore", release.folder / "store.backup", store=tmp_path / "store")
    server = start_server(admin_token=None, retention_days=1e5)
    assert release.agreement(server, "live") >= SAME_LABELS
    assert (release.folder / "store.backup").read_bytes() == before


def test_the_exported_table_scores_as_it_did_in_another_store(release, start_server):
    server = start_server("--no-starter")
    imported = run_cli("models", "import", release.folder / "table.json", "--json", store=server.store)
    server.call("POST", f"/admin/models/{json.loads(imported.stdout)['version']}/activate")
    server.call("PUT", "/prior", spam_prior=release.answers["/prior"]["spam_prior"])
    assert release.agreement(server, release.named["last_save"]) >= SAME_LABELS


def test_old_reports_are_known_again_and_their_votes_stand(release, upgraded):
    def report(label, number, called, client=upgraded.admin, **options):
        reply = client.post("/feedback", params={"label": called, **options}, content=mail(label, number))
        return reply.raise_for_status().json()

    assert (
        report("spam", 0, "spam", upgraded.relay, reporter="ANN@example.org")["id"]
        == release.named["early_report"]
    )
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


def test_forgetting_takes_out_what_the_release_learned(release, upgraded):
    assert knows(upgraded, "spam", 0) and knows(upgraded, "spam", 34)
    upgraded.call("DELETE", f"/feedback/{release.named['early_report']}")
    assert release.agreement(upgraded, "forget") >= SAME_LABELS
    upgraded.call("DELETE", f"/feedback/{release.named['unsaved_report']}")
    assert not knows(upgraded, "spam", 0) and not knows(upgraded, "spam", 34)


def test_forgetting_every_report_leaves_only_the_trained_tokens(release, upgraded):
    for report in upgraded.call("GET", "/admin/feedback", limit=1000)["reports"]:
        if report["status"] not in ("revoked", "forgotten"):
            upgraded.call("DELETE", f"/feedback/{report['id']}")
    trained = upgraded.call("GET", f"/admin/models/{release.named['trained']}")
    assert upgraded.call("GET", "/admin/status")["tokens"] == trained["tokens"]


def test_revoking_is_exact(release, upgraded):
    assert upgraded.call("POST", "/admin/feedback/revoke", reporter="王芳")["revoked"] == 7
    assert release.agreement(upgraded, "revoke") >= SAME_LABELS
    assert upgraded.call("POST", "/admin/feedback/revoke", reporter="Ann@example.ORG")["revoked"] == 10
    assert not any(knows(upgraded, "spam", number) for number in range(8)) and knows(upgraded, "spam", 30)
    assert log_odds(upgraded) == log_odds(upgraded.restart())

    upgraded.call("POST", "/admin/feedback/revoke", since="2000-01-01")
    upgraded.call("POST", "/admin/feedback/revoke", reporter="(self)")
    without_reports = log_odds(upgraded)
    upgraded.call("POST", f"/admin/models/{release.named['trained']}/activate", force=True)
    upgraded.call("POST", "/admin/decay", factor=0.9)  # as the release's operator did
    assert log_odds(upgraded) == without_reports


def test_rollback_is_exact_and_brings_no_revoked_report_back(release, upgraded):
    saves, landed = (release.named["last_save"], release.named["first_save"]), []
    upgraded.call("POST", f"/admin/models/{saves[0]}/activate", force=True)
    assert release.agreement(upgraded, saves[0]) >= SAME_LABELS
    upgraded.call("POST", "/admin/rollback")
    # A rollback replays the samples since, which that release dropped.
    upgraded.call("POST", "/admin/feedback/revoke", reporter="(self)")
    for expected in saves:
        assert upgraded.call("POST", "/admin/rollback")["model_version"] == expected
        assert not knows(upgraded, "ham", 8) and not knows(upgraded, "spam", 34)
        landed.append(log_odds(upgraded))
    assert release.agreement(upgraded, saves[1]) >= SAME_LABELS
    upgraded.call("POST", f"/admin/models/{saves[0]}/activate", force=True)
    assert log_odds(upgraded) == landed[0] != landed[1]


def test_held_reports_can_still_be_accepted(release, upgraded):
    assert not knows(upgraded, "spam", 22)
    assert upgraded.call("POST", "/admin/feedback/accept", reporter="eager")["accepted"] == 3
    assert knows(upgraded, "spam", 22) and release.agreement(upgraded, "accept") >= SAME_LABELS


@only_0_2_0
def test_the_delivery_log_opens_whole(release, upgraded, database_url):
    logged = release.answers_on(database_url)["/admin/deliveries"]["deliveries"]
    assert cut_to(upgraded.call("GET", "/admin/deliveries", limit=1000)["deliveries"], logged) == logged
    assert (
        upgraded.call("GET", "/admin/deliveries", queue_id="last")["deliveries"][0]["id"] == logged[0]["id"]
    )


@only_0_2_0
def test_revoking_a_user_takes_out_their_personal_reports_and_correspondents(upgraded):
    def actions():
        probes = {name: (user, message) for name, user, message in addressed_probes()}
        chosen = (probes[f"{kind} to {ann}"] for kind in ("ham from junked", "spam from correspondent"))
        replies = (upgraded.relay.post("/score", params={"recipient": to}, content=it) for to, it in chosen)
        return [reply.json()["action"] for reply in replies]

    ann = USERS[0]
    upgraded.call("PATCH", "/admin/policy", **FOR_PROBES)
    assert actions() == ["flag", "accept"]
    revoke = upgraded.call("POST", "/admin/feedback/revoke", reporter=ann)
    assert actions() == ["accept", "flag"]
    upgraded.call("POST", "/admin/feedback/reinstate", revoke=revoke["revision"])
    assert actions() == ["flag", "accept"]


@only_0_2_0
def test_what_the_release_learned_by_itself_can_be_revoked(upgraded):
    upgraded.call("POST", "/admin/feedback/revoke", reporter="(self)")
    assert not any(knows_word(upgraded, word) for word in PRIVATE_WORDS.values())
    assert knows(upgraded, "spam", 40)  # which was revoked and reinstated
    assert log_odds(upgraded) == log_odds(upgraded.restart())


@only_0_2_0
def test_its_excerpts_become_samples_and_leave_the_ledger_and_the_way_back(release, upgraded):
    then = {each["id"]: each["label"] for each in release.answers["self_learned"]}
    reinstated = upgraded.call("POST", "/admin/feedback/revoke", reporter="dee")["revision"]
    upgraded.call("POST", "/admin/feedback/reinstate", revoke=reinstated)
    now = upgraded.call("GET", "/admin/feedback", reporter="(self)")["reports"]
    assert len(now) > len(then) / 2 and all(each["label"] == then[each["id"]] for each in now)
    assert not knows_word(upgraded, PRIVATE_WORDS["after_checkpoint"])
    assert not holders_of_excerpts(upgraded)


def holders_of_excerpts(server):
    """Only the excerpts had this word: no table was written after it was learned."""
    return traces(server, [PRIVATE_WORDS["after_checkpoint"]])


@only_0_2_0
def test_no_excerpt_comes_back_with_a_restore(release, start_server, database_url, tmp_path):
    backup = release.folder / "store.backup"
    assert PRIVATE_WORDS["after_checkpoint"].encode() in backup.read_bytes()
    server = start_server("--no-starter", database_url=database_url, retention_days=1e5)
    run_cli("restore", backup, "--force", store=server.store, database_url=database_url)
    assert not holders_of_excerpts(server) and release.agreement(server, "live") >= SAME_LABELS


@only_0_2_0
@pytest.mark.slow
def test_no_excerpt_moves_to_postgresql(release, start_server, postgres, tmp_path):
    url = postgres.new_database()
    run_cli("migrate", **release.laid_out(tmp_path / "embedded", None) | {"database_url": url})
    server = start_server(database_url=url, retention_days=1e5)
    assert not holders_of_excerpts(server) and release.agreement(server, "live") >= SAME_LABELS


def test_a_reporter_can_be_erased_from_it(upgraded):
    ann = "ann@example.org"
    assert traces(upgraded, [ann]) and knows(upgraded, "spam", 0)
    answer = upgraded.call("POST", "/admin/erase", address=ann)
    assert answer["backups_removed"] == ["before-format-3.backup"] and not traces(upgraded, [ann])
    assert not knows(upgraded, "spam", 0) and knows(upgraded, "spam", 30)
    assert log_odds(upgraded) == log_odds(upgraded.restart())


@only_0_2_0
def test_erasing_a_user_takes_their_history_and_nobody_elses(upgraded):
    def with_history():
        return {
            user
            for _, user, message in addressed_probes()
            if "history_log_odds" in (verdict := deliver(upgraded, message, user))
            or verdict.get("reason") in ("own_report", "correspondent")
        }

    before = with_history()
    upgraded.call("POST", "/admin/erase", address=USERS[0])
    assert not traces(upgraded, USERS[:1])
    assert before > with_history() == before - {USERS[0]} != set()


def test_what_an_old_table_learned_to_rely_on_still_acquits(start_server):
    def weight_of_list(version):
        server.call("POST", f"/admin/models/{version}/activate", force=True)
        for number in range(3):
            post = b"List-Id: <choir.example>\n" + mail("ham", 900 + number)
            server.admin.post("/feedback?label=ham", content=post).raise_for_status()
        evidence = server.admin.post("/score?explain=all", content=post).json()["evidence"]
        return sum(each["weight"] for each in evidence if each["token"].startswith("list-id:"))

    server = start_server()
    own = server.call("GET", "/admin/status")["model_version"]
    imported = run_cli("models", "import", RELEASE_0_2_0.folder / "table.json", "--json", store=server.store)
    assert weight_of_list(json.loads(imported.stdout)["version"]) < 0 == weight_of_list(own)
