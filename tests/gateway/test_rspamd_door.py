"""The rspamd door, with the real rspamc and in the shapes that other clients' parsers need."""

import json
import socket

import pytest
import pyzstd

from tests.gateway.mail_site import HAM, SPAM, ham, novel, read_to_end
from tests.harness import ADMIN_TOKEN, FEEDBACK_TOKEN


@pytest.mark.parametrize("options", [(), ("-z",)])
def test_rspamc_shows_the_verdict(site, options):
    shown = site.rspamc(*options, message=SPAM).stdout
    assert b"Action: add header\nSpam: true" in shown
    assert b"Symbol: CONTENT_SPAM" in shown
    assert b"Action: no action\nSpam: false" in site.rspamc(*options, message=HAM).stdout


@pytest.mark.parametrize("options", [(), ("-z",)])
def test_rspamc_learns_in_the_name_of_the_mailbox_owner(site, options):
    message, owner = novel(), f"owner{len(options)}@site.example"
    for command in ("learn_spam", "learn_spam", "learn_ham"):
        done = site.rspamc(
            *options, "-P", FEEDBACK_TOKEN, "-d", owner, "-u", "sender", command, message=message
        )
        assert done.returncode == 0, done
    assert site.reports_of(owner) == [("spam", "learned"), ("ham", "relabelled")]
    assert site.reports_of("sender") == []


@pytest.mark.parametrize("options", [(), ("-P", "wrong")])
def test_rspamc_cannot_learn_without_the_token(site, options):
    done = site.rspamc(*options, "-d", "stranger", "learn_spam", message=novel())
    assert done.returncode == 1
    assert b"401" in done.stdout + done.stderr
    assert site.reports_of("stranger") == []


def test_stat_counts_verdicts_and_reports(site):
    before = site.http.get("/stat").json()
    for message in (SPAM, SPAM, HAM):
        site.check(message)
    site.relay.post("/learnham", content=novel())
    after = site.http.get("/stat").json()
    grown = {name: after[name] - before[name] for name in ("scanned", "spam_count", "ham_count", "learned")}
    assert grown == {"scanned": 3, "spam_count": 2, "ham_count": 1, "learned": 1}
    assert after["actions"]["add header"] - before["actions"]["add header"] == 2
    assert b"Messages scanned: %d" % after["scanned"] in site.rspamc("stat").stdout


def test_ping(site):
    assert site.http.get("/ping").content == b"pong\r\n"


def test_the_password_may_be_in_the_query_and_a_repeat_gets_208(site):
    message = novel()
    first, second = (site.http.post(f"/learnspam?password={ADMIN_TOKEN}", content=message) for _ in range(2))
    assert (first.status_code, first.json()["success"]) == (200, True)
    assert (second.status_code, list(second.json())) == (208, ["error"])


def test_a_report_that_is_held_is_a_success_for_the_relay(site):
    site.set_policy(learning=False)
    assert site.relay.post("/learnspam", content=novel()).json()["status"] == "held"
    assert site.spamc("-L", "spam", message=novel()).returncode == 0


@pytest.mark.parametrize("message", [SPAM, HAM, b""])
def test_the_reply_has_the_types_that_filter_rspamd_haraka_and_postal_need(site, message):
    reply = site.check(message)
    [(name, symbol)] = reply["symbols"].items()
    assert (symbol["name"], symbol["score"]) == (name, reply["score"])
    assert symbol["description"]
    assert reply["messages"] == {}
    assert {type(value) for value in reply["milter"]["add_headers"].values()} == {str}
    assert ("X-Spam-Flag" in reply["milter"]["add_headers"]) == (message == SPAM)


def test_forged_fields_are_named_for_removal_as_they_are_spelled(site):
    reply = site.check(ham("\r\nX-Spam-Body: no", "x-SPAM-flag: YES", "X-Spam: yes", "X-Spam: again"))
    assert reply["milter"]["remove_headers"] == {"x-SPAM-flag": 0, "X-Spam": 0}


@pytest.mark.parametrize(
    ("content", "headers"),
    [
        (SPAM, {"Content-Type": "application/x-www-form-urlencoded"}),
        (SPAM, {"Content-Type": "application/json", "Accept": "application/msgpack"}),
        (SPAM, {"Password": "left over from rspamd", "Queue-Id": b"\xff", "From": "", "User": ""}),
        (SPAM.replace(b"\r\n", b"\n").rstrip(), {}),
        ([SPAM[:50], SPAM[50:]], {}),
        (pyzstd.compress(SPAM), {"Compression": "zstd", "Content-Encoding": "zstd"}),
        (pyzstd.compress(SPAM, {pyzstd.CParameter.contentSizeFlag: 0}), {"Content-Encoding": "zstd"}),
    ],
    ids=["form", "json", "odd-headers", "bare-lf", "chunked", "zstd", "zstd-of-unknown-size"],
)
def test_how_a_client_wraps_the_message_does_not_matter(site, content, headers):
    assert site.check(content, **headers) == site.check(SPAM)


def test_http_1_0_with_no_host_and_repeated_recipients(site):
    with socket.create_connection(("127.0.0.1", site.port)) as connection:
        head = b"POST /checkv2 HTTP/1.0\r\nRcpt: a\r\nRcpt: b\r\nContent-Length: %d\r\n\r\n" % len(SPAM)
        connection.sendall(head + SPAM)
        reply = json.loads(read_to_end(connection).split(b"\r\n\r\n")[1])
    assert "token" in reply.pop("notice") and reply == site.check(SPAM)


def test_a_file_named_in_a_header_is_never_read(site, tmp_path):
    (tmp_path / "spam").write_bytes(SPAM)
    assert site.check(b"", File=str(tmp_path / "spam")) == site.check(b"")


@pytest.mark.parametrize("path", ["/checkv2", "/learnspam"])
def test_a_get_is_not_taken_for_an_empty_message(site, path):
    assert "POST" in site.relay.get(path).json()["detail"]
