"""The milter door, packet by packet."""

import random
import socket
from contextlib import ExitStack, closing

import pytest

from bayesgate.senders.envelope import Envelope
from benchmarks.speed.milter_client import Delivery, MilterClient, message_writes, packet, rate
from tests.gateway.mail_site import HAM, LIMIT, OVERSIZED, SPAM, Site, added, ham, read_to_end, removed, spam
from tests.harness import eventually

CONTINUE, ACCEPT = (b"c", b""), (b"a", b"")
LARGE_SPAM = spam("\r\nlottery prize" * 30_000)


def is_flagged(replies):
    assert replies[-1] == CONTINUE
    return added(replies).get("X-Spam-Flag") == "YES"


def test_one_reply_is_waited_for_in_a_whole_session(site):
    with closing(MilterClient(site.milter_port)) as client:
        assert client.greeting == []
        assert len(message_writes(Delivery(LARGE_SPAM), client.steps)) == 1


@pytest.mark.parametrize("offer", [(6, 0x1FF, 0x1FFFFF), (6, 0x1FF, 0), (2, 0x3F, 0x7F)], ids=str)
def test_each_message_of_a_session_gets_its_own_verdict(site, offer):
    with closing(MilterClient(site.milter_port, offer=offer)) as client:
        flagged = [is_flagged(client.send(Delivery(message))) for message in (SPAM, HAM, LARGE_SPAM, HAM)]
    assert flagged == [True, False, True, False]


def test_the_unix_socket_answers_and_the_load_client_counts(site):
    assert rate(site.store.with_name("milter.sock"), [SPAM, HAM], 0.05, 2) > 0


def test_no_part_of_an_envelope_is_left_for_the_next_message(site, classified):
    with closing(MilterClient(site.milter_port)) as client:
        client.send(Delivery(HAM, ("a@far.example",), "me@site.example", "me", "FIRST"))
        client.unsent += packet(b"D", b"M{auth_authen}\0me\0") + packet(b"R", b"<aborted@site.example>\0")
        client.unsent += packet(b"A")
        client.send(Delivery(HAM, ("b@site.example", "c@site.example"), "", "", "SECOND"))
    assert [envelope for _, envelope in classified] == [
        Envelope(("a@far.example",), "me@site.example", "192.0.2.1", "FIRST", "me", trusted=True),
        Envelope(("b@site.example", "c@site.example"), "", "192.0.2.1", "SECOND", trusted=True),
    ]


@pytest.mark.parametrize("message", [SPAM, spam("", "X-Spam-Flag: YES"), OVERSIZED], ids=len)
def test_outgoing_mail_is_not_touched(site, message):
    site.set_policy(block_threshold=0.7)
    assert site.milter(message, user="me") == [CONTINUE]
    assert site.milter(message, {"{daemon_name}": "ORIGINATING"}) == [CONTINUE]


@pytest.mark.parametrize("body", ["", "filler text\r\n" * LIMIT], ids=["scored", "oversized"])
def test_every_forged_field_is_removed_from_the_last_up_but_rspamds_stays(site, body):
    fields = ("X-Spam-Flag: YES", "X-Spam: Yes", "x-spam-FLAG: YES", "X-Bayesgate: No", "X-Spamd-Result: 9")
    replies = site.milter(ham(body[: 2 * LIMIT] + "\r\nX-Spam-Level: in the body", *fields))
    assert removed(replies) == [("X-Spam-Flag", 2), ("X-Spam-Flag", 1), ("X-Bayesgate", 1)]
    assert not is_flagged(replies)


def test_a_session_may_arrive_in_any_pieces(site):
    with closing(MilterClient(site.milter_port)) as client:
        [whole] = message_writes(Delivery(SPAM), client.steps)
        for byte in client.unsent + whole:
            client.socket.sendall(bytes([byte]))
            assert site.exchange(b"PING SPAMC/1.5\r\n")  # so that the server has read this byte alone
        assert client.replies() == site.milter(SPAM)


def test_messages_that_are_sent_ahead_are_answered_in_order(site):
    with closing(MilterClient(site.milter_port)) as client:
        writes = [message_writes(Delivery(message), client.steps)[0] for message in (LARGE_SPAM, HAM, SPAM)]
        client.socket.sendall(client.unsent + b"".join(writes))
        assert [is_flagged(client.replies()) for _ in writes] == [True, False, True]


def test_the_size_limit_counts_the_message_and_the_session_goes_on_past_it(site):
    with closing(MilterClient(site.milter_port)) as client:
        statuses = [
            added(client.send(Delivery(message)))["X-Spam-Status"]
            for message in (OVERSIZED, OVERSIZED[: LIMIT + 1], OVERSIZED[:LIMIT])
        ]
    assert ["NOT_SCORED" in status for status in statuses] == [True, True, False]
    assert [(event["door"], event["reason"]) for event in site.events("unscored")] == [
        ("milter", "too_large")
    ] * 2


@pytest.mark.parametrize("start", [b"GET / HTTP/1.1\r\n\r\n", bytes(8), packet(b"O", b"short"), packet(b"E")])
def test_what_is_not_the_protocol_is_logged_and_closed(site, start):
    with socket.create_connection(("127.0.0.1", site.milter_port), timeout=30) as connection:
        connection.sendall(start)
        assert read_to_end(connection) == b""
    assert site.events("bad_request")


def test_mangled_sessions_cause_no_fault(site):
    rng = random.Random(1)
    for _ in range(300):
        with closing(MilterClient(site.milter_port)) as client:
            session = bytearray(client.unsent + message_writes(Delivery(SPAM), client.steps)[0])
            for _ in range(rng.randrange(1, 4)):
                session[rng.randrange(len(session))] = rng.choice(b"\0\1\n\xffABCDEKLMOR")
            client.socket.sendall(session)
            client.socket.shutdown(socket.SHUT_WR)
            read_to_end(client.socket)
    assert is_flagged(site.milter(SPAM))


def test_a_stalled_message_is_accepted_but_a_quiet_session_is_kept(tmp_path):
    with (
        Site(tmp_path / "store", "--no-starter", timeout_seconds=1) as site,
        closing(MilterClient(site.milter_port)) as quiet,
        closing(MilterClient(site.milter_port)) as stalled,
        socket.create_connection(("127.0.0.1", site.milter_port), timeout=30) as mute,
    ):
        stalled.socket.sendall(message_writes(Delivery(SPAM), stalled.steps)[0][:-5])
        assert stalled.replies() == [ACCEPT]
        assert read_to_end(mute) == b""
        assert "NOT_ENFORCING" in added(quiet.send(Delivery(SPAM)))["X-Bayesgate"]


def test_past_capacity_mail_is_accepted_and_the_room_comes_back(tmp_path):
    with Site(tmp_path / "store", "--no-starter", max_buffered_bytes=LIMIT // 2, max_connections=4) as site:

        def is_scored(message):
            return "NOT_SCORED" not in added(site.milter(message)).get("X-Bayesgate", "NOT_SCORED")

        with closing(MilterClient(site.milter_port)) as holder:
            holder.socket.sendall(message_writes(Delivery(LARGE_SPAM), holder.steps)[0][:-5])
            site.wait_until_read()
            assert not is_scored(LARGE_SPAM)
            assert is_scored(SPAM)
        eventually(lambda: is_scored(LARGE_SPAM))

        with ExitStack() as crowd:
            *_, last = (crowd.enter_context(closing(MilterClient(site.milter_port))) for _ in range(5))
            assert last.greeting == [ACCEPT]
