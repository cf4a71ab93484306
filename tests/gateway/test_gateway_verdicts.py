"""Every door gives the verdict of /score, on the scale that their clients expect."""

import math
import os
import re
import signal

import pytest

from tests.gateway.mail_site import (
    GTUBE,
    HAM,
    SPAM,
    Site,
    SiteProcess,
    added,
    ham,
    letter,
    novel,
    removed,
    spam,
)

ACTIONS = {"accept": "no action", "flag": "add header", "block": "reject"}
VERBS = ("CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM", "HEADERS", "PROCESS")


def score(site, message):
    return site.http.post("/score", content=message).json()


def spamd_verdict(site, message, verb="CHECK"):
    flag, points = re.search(rb"Spam: (\w+) ; (\S+) /", site.spamd(verb, message)).groups()
    return flag == b"True", float(points)


def assert_doors_agree(site, message):
    action, (flagged, points), checked = (
        score(site, message)["action"],
        spamd_verdict(site, message),
        site.check(message),
    )
    assert flagged == (action != "accept")
    assert checked["action"] == ACTIONS[action]
    replies = site.milter(message)
    assert (replies[-1][0] == b"y", "X-Spam-Flag" in added(replies)) == (action == "block", action == "flag")
    for given, required in ((points, 5), (checked["score"], checked["required_score"])):
        least, most = {"accept": (-5, required - 0.1), "flag": (required, 9.9), "block": (15, 20)}[action]
        assert least <= given <= most
    return action


@pytest.mark.parametrize("message", [SPAM, HAM, letter("a@b.example", "winner", "planning meeting prize")])
def test_the_protocols_thresholds_fall_exactly_on_ours(site, message):
    at = score(site, message)["spam_probability"]
    above = math.nextafter(at, 1)
    for threshold, block_threshold, action in [
        (above, None, "accept"),
        (at, None, "flag"),
        (at, above, "flag"),
        (at, at, "block"),
        (0, None, "flag"),
        (0, 0, "block"),
        (1, 1, "accept"),
    ]:
        site.set_policy(threshold=threshold, block_threshold=block_threshold)
        assert assert_doors_agree(site, message) == action


def test_a_point_is_one_unit_of_log_odds_from_the_threshold(site):
    message = letter("a@b.example", "winner", "planning meeting prize")
    distance = score(site, message)["log_odds"] - math.log(0.7 / 0.3)
    assert spamd_verdict(site, message)[1] == pytest.approx(5 + distance, abs=0.05)
    assert site.check(message)["score"] == pytest.approx(6 + distance, abs=0.05)


def test_a_blocked_message_comes_with_the_text_of_its_rejection(site):
    site.set_policy(block_threshold=0.7)
    assert "spam" in site.check(SPAM)["messages"]["smtp_message"]


def assert_every_door_answers_ham(site, message, symbol):
    assert {spamd_verdict(site, message, verb) for verb in VERBS} == {(False, 0)}
    assert b"X-Spam-Flag" not in site.spamd("PROCESS", message)
    checked = site.check(message)
    assert (checked["action"], checked["score"], list(checked["symbols"])) == ("no action", 0, [symbol])
    assert list(checked["milter"]["add_headers"]) == ["X-Bayesgate"]
    assert list(added(site.milter(message))) == ["X-Bayesgate-Stamp", "X-Bayesgate"]
    assert_the_other_filters_fields_stay(site)


def assert_the_other_filters_fields_stay(site):
    theirs = ham("", "X-Spam-Flag: YES", "X-Spam-Status: Yes, score=9", "X-Spam: Yes")
    message = b"X-Bayesgate: forged\r\n" + theirs
    marked = site.spamd("PROCESS", message).split(b"\r\n\r\n", 1)[1]
    assert re.fullmatch(rb"X-Bayesgate: No, .*\r\n" + re.escape(theirs), marked)
    assert site.check(message)["milter"]["remove_headers"] == {"X-Bayesgate": 0}
    assert removed(site.milter(message)) == [("X-Bayesgate", 1)]


def test_in_shadow_mode_every_door_answers_ham(site):
    site.set_policy(shadow=True, block_threshold=0.7)
    for message in (SPAM, GTUBE):
        assert_every_door_answers_ham(site, message, "SHADOW_MODE")


def test_beside_a_filter_that_is_kept_both_verdicts_count(tmp_path):
    with Site(tmp_path / "store", "--no-starter", enforce_after=0, keep_spam_headers=True) as site:
        assert_the_other_filters_fields_stay(site.teach())
        assert list(added(site.milter(SPAM))) == ["X-Bayesgate-Stamp", "X-Spam-Flag", "X-Bayesgate"]


def assert_every_door_gives(site, message, symbol, points, recipient="user@site.example"):
    status = f"{'Yes' if points > 0 else 'No'}, score={points} required=5.0 tests={symbol} "
    assert status.encode() in site.spamd("HEADERS", message, f"User: {recipient}".encode())
    replies = site.milter(message, recipients=(recipient,))
    assert (status in str(added(replies)), replies[-1][0]) == (True, b"c")
    checked = site.check(message, Rcpt=recipient)
    assert (checked["score"], list(checked["symbols"])) == (points, [symbol])
    assert checked["action"] == ("add header" if points > 0 else "no action")


def test_a_rule_decides_the_points_and_never_rejects(site):
    site.set_policy(block_threshold=0.7)
    recipient = "ruled@site.example"
    for effect, sender in (("allow", "offers@prizes.example"), ("block", "colleague@site.example")):
        site.call("POST", "/admin/rules", effect=effect, sender=sender, recipient=recipient)
    assert_every_door_gives(site, SPAM, "ALLOW_RULE", -5.0, recipient)
    assert_every_door_gives(site, HAM, "BLOCK_RULE", 9.9, recipient)
    assert assert_doors_agree(site, SPAM) == "block"


def test_outgoing_mail_is_not_marked_and_lets_the_answer_in(site):
    recipient = "writer@site.example"
    checked = site.check(spam("", "X-Spam-Flag: YES"), User=recipient, Rcpt="nobody@far.example")
    assert (checked["action"], checked["score"], list(checked["symbols"])) == ("no action", 0, ["OUTGOING"])
    assert checked["milter"] == {"add_headers": {}, "remove_headers": {}}
    site.milter(HAM, recipients=("offers@prizes.example",), sender=recipient, user="writer")
    site.flush()
    proven = spam("", "Authentication-Results: checker.example; dmarc=pass header.from=prizes.example")
    assert_every_door_gives(site, proven, "CORRESPONDENT", -5.0, recipient)


def test_the_starter_table_acts_through_no_door(tmp_path):
    with Site(tmp_path / "store", threshold=0, block_threshold=0) as site:
        assert_every_door_answers_ham(site, SPAM, "NOT_ENFORCING")
        assert {event["would_be"] for event in site.events("would_be_verdict")} == {"block"}
        assert_every_door_gives(site, GTUBE, "GTUBE", 9.9)


@pytest.mark.parametrize(
    ("envelope", "queue_id"),
    [
        (
            ["Received: from valid (x)\r\n\tby mx with SMTP id 4F2A1;\r\n\tdate", "Received: by a id OLD;"],
            "4F2A1",
        ),
        (["Received: by mx; date", "Received: by a id OLD;"], ""),
    ],
)
def test_a_would_be_verdict_is_logged_with_its_queue_and_message_id(site, envelope, queue_id):
    site.set_policy(shadow=True)
    message = spam("", *envelope, "Message-ID: <shadow@prizes.example>")
    site.spamd("CHECK", message)
    site.check(message, **{"Queue-Id": "FROM-HTTP"})
    logged = site.events("would_be_verdict")[-2:]
    assert [(event["door"], event["queue_id"]) for event in logged] == [
        ("spamd", queue_id),
        ("rspamd", "FROM-HTTP"),
    ]
    for event in logged:
        assert event["would_be"] == "flag"
        assert "shadow@prizes.example" in event["message_id"]


@pytest.mark.slow
def test_each_of_two_workers_serves_every_socket_with_what_was_told(tmp_path):
    path, message = tmp_path / "spamd.sock", novel()
    arguments = ("--no-starter", "--allow-tell", "--spamd-socket", path)
    with SiteProcess(tmp_path / "store", *arguments, workers=2, enforce_after=5) as site:
        before = spamd_verdict(site.teach(), message)
        assert site.spamc("-L", "spam", message=message).returncode == 0
        after = spamd_verdict(site, message)
        assert after[1] > before[1]
        first, second = site.workers()
        for paused in (first, second):
            os.kill(paused, signal.SIGSTOP)
            try:
                assert spamd_verdict(site, message) == after
                assert site.spamc("-y", "-U", path, message=SPAM).stdout == b"CONTENT_SPAM"
                assert "X-Spam-Flag" in added(site.milter(SPAM))
            finally:
                os.kill(paused, signal.SIGCONT)


def test_no_reply_holds_a_token(site):
    for message in (spam(), ham()):
        replies = [site.spamd(verb, message).decode() for verb in VERBS[:4]] + [str(site.check(message))]
        assert not re.search(
            "lottery|winner|prize|planning|agenda|会议|发票", " ".join(replies), re.IGNORECASE
        )
