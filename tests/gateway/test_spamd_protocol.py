"""The spamd door, byte for byte as each client's parser needs it."""

import re
import socket
import zlib

import pytest

from tests.gateway.mail_site import HAM, SPAM, novel, read_to_end, spam, spamd_request

OK = b"SPAMD/1.1 0 EX_OK\r\n"
# Haraka loses a score that has more or fewer decimals, and spamc reads Yes as ham.
VERDICT = rb"Spam: (True|False) ; (-?\d+\.\d) / 5\.0\r\n\r\n"


@pytest.mark.parametrize(("message", "flag"), [(SPAM, b"True"), (HAM, b"False")])
def test_check_answers_with_the_verdict_alone(site, message, flag):
    assert re.fullmatch(OK + VERDICT, site.spamd("CHECK", message))[1] == flag


@pytest.mark.parametrize("verb", ["SYMBOLS", "REPORT", "REPORT_IFSPAM", "PROCESS", "HEADERS"])
def test_a_reply_with_a_body_gives_its_length_in_the_spelling_of_spamc(site, verb):
    reply = site.spamd(verb, SPAM)
    head = re.match(OK + rb"Content-length: (\d+)\r\n" + VERDICT, reply)
    assert int(head[1]) == len(reply) - head.end() > 0


def test_a_report_for_version_1_2_has_no_length_and_rows_that_add_up_as_postal_reads_them(site):
    for message in (SPAM, HAM):
        reply = site.spamd("REPORT", message, version="SPAMC/1.2")
        score = re.match(OK + VERDICT, reply)[2]
        rows = re.split(rb"(?m)^---.*\n", reply)[-1].splitlines()
        assert [re.fullmatch(rb"([- ]?[\d.]+)\s+\w+\s+.+", row)[1].strip() for row in rows] == [score]


def test_report_ifspam_is_empty_for_ham(site):
    assert re.fullmatch(OK + b"Content-length: 0\r\n" + VERDICT, site.spamd("REPORT_IFSPAM", HAM))


def test_ping_and_skip_need_neither_headers_nor_a_half_close(site):
    assert site.exchange(b"PING SPAMC/1.5\r\n", half_close=False) == b"SPAMD/1.5 0 PONG\r\n"
    assert site.exchange(b"SKIP SPAMC/1.5\r\n\r\n", half_close=False) == b""


def test_without_a_length_the_message_runs_to_the_end_of_input(site):
    assert site.exchange(b"HEADERS SPAMC/1.4\r\nUser: default\r\n\r\n" + SPAM) == site.spamd("HEADERS", SPAM)


def test_with_a_length_the_server_stops_there_and_closes_first(site):
    request = spamd_request("PROCESS", SPAM) + b"\r\nnot a part of the message"
    assert site.exchange(request, half_close=False) == site.spamd("PROCESS", SPAM)


def test_a_request_may_arrive_a_byte_at_a_time(site):
    with site.connect() as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in spamd_request("PROCESS", SPAM):
            connection.sendall(bytes([byte]))
            assert site.exchange(b"PING SPAMC/1.5\r\n")  # so that the server has read this byte alone
        assert read_to_end(connection) == site.spamd("PROCESS", SPAM)


def test_a_request_typed_with_bare_line_feeds_is_understood(site):
    request = b"CHECK SPAMC/1.5\ncontent-LENGTH:%d\n\n%s" % (len(SPAM), SPAM)
    assert site.exchange(request) == site.spamd("CHECK", SPAM)


def test_a_compressed_message_gets_the_plain_reply(site):
    assert site.spamd("PROCESS", zlib.compress(SPAM), b"Compress: zlib") == site.spamd("PROCESS", SPAM)


def test_exims_rspamd_variant_gets_a_metric_and_an_action(site):
    request = spamd_request(
        "CHECK", SPAM, b"Rcpt: <a@site.example>", b"Rcpt: <b@site.example>", version="RSPAMC/1.3"
    )
    expected = rb"RSPAMD/1.3 0 EX_OK\r\nMetric: default; True; [\d.]+ / 6.00 / 15.0\r\nAction: add header\r\n"
    assert re.match(expected, site.exchange(request, half_close=False))


def test_the_status_header_has_the_order_that_rspamd_needs_and_the_model_version(site):
    version = site.score("hello")["model_version"].encode()
    expected = rb"\nX-Spam-Status: Yes, score=\d\.\d required=5\.0 tests=\w+ autolearn=\w+ .* model=%s\r\n"
    assert re.search(expected % version, site.spamd("HEADERS", SPAM))


def test_ham_has_no_flag_and_no_yes_in_its_status(site):
    reply = site.spamd("PROCESS", HAM).lower()
    assert b"x-spam-flag" not in reply
    assert b"yes" not in re.search(rb"x-spam-status:.*", reply)[0]


@pytest.mark.parametrize(
    ("request_bytes", "cause"),
    [
        (b"GET / HTTP/1.1\r\n\r\n", b"not a spamd request"),
        (b"\x16\x03\x01" + bytes(200), b"not a spamd request"),
        (b"CHECK SPAMC/1.5\r\nContent-length: -1\r\n\r\n", b"Content-length"),
        (b"CHECK SPAMC/1.5\r\nContent-length: " + b"9" * 5000 + b"\r\n\r\n", b"Content-length"),
        (b"CHECK SPAMC/1.5\r\nno colon here\r\n\r\n" + SPAM * 10_000, b"no colon"),
        (b"CHECK SPAMC/1.5\r\n" + b"A: b\r\n" * 20_000, b"longer than"),
        (spamd_request("PROCESS", SPAM)[:-1], b"ended early"),
        (spamd_request("TELL", SPAM, b"Set: local", b"Message-class: spam")[:-1], b"ended early"),
        (spamd_request("TELL", SPAM, b"Set: local", b"Message-class: junk"), b"spam or ham"),
        (spamd_request("TELL", SPAM, b"Set: local", b"Remove: local", b"Message-class: ham"), b"either"),
    ],
    ids=lambda value: repr(value[:40]),
)
def test_a_bad_request_gets_one_error_line_with_the_cause(site, request_bytes, cause):
    assert re.fullmatch(rb"SPAMD/1.1 76 EX_PROTOCOL .*%s.*\r\n" % cause, site.exchange(request_bytes))


def tell(site, message, user, label=b"spam"):
    return site.spamd("TELL", message, b"Message-class: " + label, b"Set: local", b"User: " + user)


def test_tell_confirms_only_what_is_new(site):
    message = novel()
    assert tell(site, message, b"told") == OK + b"DidSet: local\r\n\r\n"
    assert tell(site, message, b"told") == OK + b"\r\n"
    assert tell(site, message, b"told", b"ham") == OK + b"DidSet: local\r\n\r\n"
    assert site.reports_of("told") == [("spam", "learned"), ("ham", "relabelled")]


def test_a_user_can_forget_only_their_own_report(site):
    message = novel()
    tell(site, message, b"owner@one.example")
    assert site.spamd("TELL", message, b"Remove: local", b"User: owner@two.example") == OK + b"\r\n"
    assert site.reports_of("owner@one.example") == [("spam", "learned")]


def test_the_copy_that_was_delivered_is_the_same_message_as_the_one_that_was_scored(site):
    message = novel()
    envelope = b"From a@b.example Thu Jan  1 00:00:00 2026\nX-Envelope-From: <a@b.example>\nReceived: by mx\n"
    marked = site.spamd("PROCESS", envelope + message.replace(b"\r\n", b"\n")).split(b"\r\n\r\n", 1)[1]
    assert b"DidSet" in tell(site, message, b"twice")
    assert tell(site, marked, b"twice") == OK + b"\r\n"


def test_envelope_lines_and_our_own_marks_do_not_move_the_score(site):
    added = ("X-Envelope-From: <a@b.example>", "X-Haraka-UUID: 1.1", "X-Spam-Flag: YES", "X-Spam-Status: Yes")
    copy = b"From a@b.example Thu Jan  1 00:00:00 2026\r\n" + spam("", *added)
    assert site.http.post("/score", content=copy).json() == site.http.post("/score", content=SPAM).json()


@pytest.mark.parametrize(
    ("user", "reporter"),
    [
        ("张三".encode(), "张三"),
        ("李四".encode("gbk"), r"\xc0\xee\xcb\xc4"),
        (b"a\x1b[2J\0b", "a\ufffd[2J\ufffdb"),
    ],
)
def test_odd_user_names_become_printable_reporters(site, user, reporter):
    tell(site, novel(), user)
    assert site.reports_of(reporter) == [("spam", "learned")]
