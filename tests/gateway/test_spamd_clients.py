"""The real spamc and aiospamc against the spamd door."""

import asyncio
import re
import subprocess

import aiospamc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.gateway.mail_site import HAM, SPAM, novel, spam
from tests.harness import require_program

OUR_LINES = rb"(?:X-Spam-(?:Status|Flag|Level|Checker-Version): .*\n)+"


def test_spamc_reads_every_kind_of_reply(site):
    assert site.spamc("-K").returncode == 0
    assert site.spamc("-x", "-c", message=SPAM).returncode == 1
    checked = site.spamc("-x", "-c", message=HAM)
    assert checked.returncode == 0
    assert re.fullmatch(rb"-?\d\.\d/5\.0\n", checked.stdout)
    assert site.spamc("-x", "-y", message=SPAM).stdout == b"CONTENT_SPAM"
    assert b"CONTENT_HAM" in site.spamc("-x", "-R", message=HAM).stdout
    assert b"CONTENT_SPAM" in site.spamc("-x", "-r", message=SPAM).stdout
    assert site.spamc("-x", "-r", message=HAM).stdout == b""


def test_spamc_reaches_the_unix_socket(site):
    command = [require_program("spamc"), "-x", "-y", "-U", site.store.with_name("spamd.sock")]
    assert subprocess.run(command, input=SPAM, capture_output=True).stdout == b"CONTENT_SPAM"


@pytest.mark.parametrize("mode", [(), ("--headers",)])
@pytest.mark.parametrize(
    "message",
    [
        SPAM,
        HAM.replace(b"\r\n", b"\n"),
        SPAM + b"X-Spam-Flag: NO\r\n.\r\n\xff\xfe\rFrom here\n\n\n",
        b"Subject: mixed line ends\n\r\nfirst paragraph\n\nX-Spam-Flag: NO\nsecond",
        b"\nX-Spam-Flag: a body with no headers\n\nmore\n",
        spam("long line " * 90_000),
    ],
    ids=["crlf", "lf", "odd-body", "mixed", "headerless", "large"],
)
def test_spamc_gets_back_every_byte_below_our_marks(site, mode, message):
    marked = site.spamc("-x", "-s", "2000000", *mode, message=message).stdout
    assert marked[re.match(OUR_LINES, marked).end() :] == message


def test_our_marks_follow_an_mbox_separator_and_use_the_messages_line_ends(site):
    separator = b"From a@b.example Thu Jan  1 00:00:00 2026\n"
    marked = site.spamc("-x", message=separator + SPAM.replace(b"\r\n", b"\n")).stdout
    assert marked.startswith(separator + b"X-Spam-Status: Yes")
    assert b"\r" not in marked
    assert not re.search(rb"(?<!\r)\n", site.spamc("-x", message=SPAM).stdout)


def test_text_without_headers_remains_a_body(site):
    assert re.fullmatch(OUR_LINES + rb"\njust words\n", site.spamc("-x", message=b"just words\n").stdout)


FORGED = [b"X-Spam-Flag: NO", b"x-spam-status : No,\n\tscore=-9\n folded", b"X-SPAM: no", b"X-Spam-Level:"]
HONEST = [b"Subject: X-Spam-Flag: NO", b"X-Spamassassin: kept", b"To: a,\n X-Spam-Flag: NO", b"A: \xff\0"]


@settings(derandomize=True, deadline=None, database=None)
@given(
    fields=st.lists(st.sampled_from(FORGED + HONEST), min_size=1, max_size=6),
    newline=st.sampled_from([b"\n", b"\r\n"]),
    body=st.none() | st.binary(max_size=20).map(lambda start: start + b"\nX-Spam-Flag: NO\n"),
)
def test_process_drops_forged_fields_and_nothing_else(shared_site, fields, newline, body):
    def message(kept):
        head = b"".join(field + b"\n" for field in kept).replace(b"\n", newline)
        return head if body is None else head + newline + body

    marked = shared_site.spamd("PROCESS", message(fields)).split(b"\r\n\r\n", 1)[1]
    _, rest = marked.split(b"X-Spam-Checker-Version: bayesgate" + newline)
    assert rest == message([field for field in fields if field in HONEST])


def test_spamc_learns_and_forgets_in_the_name_of_its_user(site):
    message = novel()

    def tell(*options):
        return site.spamc("-u", "spamc@site.example", *options, message=message).stdout.strip()

    def log_odds():
        return site.http.post("/score", content=message).json()["log_odds"]

    before = log_odds()
    assert tell("-L", "spam") == b"Message successfully un/learned"
    assert log_odds() > before + 0.1
    assert tell("-L", "spam") == b"Message was already un/learned"
    assert tell("-L", "forget") == b"Message successfully un/learned"
    assert log_odds() == pytest.approx(before, abs=0.01)
    assert tell("-L", "forget") == b"Message was already un/learned"
    assert site.reports_of("spamc@site.example") == [("spam", "forgotten")]


def test_spamc_report_and_revoke_teach_locally(site):
    message = novel()
    for kind in ("report", "revoke"):
        assert site.spamc("-u", "collaborator", "-C", kind, message=message).returncode == 0
    assert site.reports_of("collaborator") == [("spam", "learned"), ("ham", "relabelled")]


@pytest.mark.slow  # it loads its certificates for each call
@pytest.mark.parametrize("compress", [False, True])
def test_aiospamc_reads_every_kind_of_reply(site, compress):
    def call(verb, *arguments, **options):
        return asyncio.run(verb(*arguments, host="127.0.0.1", port=site.spamd_port, **options))

    assert call(aiospamc.ping).message == "PONG"
    for verb in ("check", "symbols", "report", "report_if_spam", "headers", "process"):
        assert call(getattr(aiospamc, verb), SPAM, compress=compress).headers.spam.value is True
        assert call(getattr(aiospamc, verb), HAM, compress=compress).headers.spam.value is False
    assert call(aiospamc.process, HAM, compress=compress).body.endswith(HAM)
    local = aiospamc.ActionOption(local=True, remote=False)
    assert call(aiospamc.tell, novel(), "spam", set_action=local, compress=compress).headers.did_set.local
