"""Mail that cannot be scored is delivered, and a client that misbehaves costs a bounded amount."""

import asyncio
import random
import socket
import struct
import zlib
from contextlib import ExitStack, closing

import aiospamc
import pytest
import pyzstd

from bayesgate.runtime.service import Service
from benchmarks.speed.milter_client import Delivery, MilterClient, message_writes
from tests.gateway.mail_site import (
    LIMIT,
    OVERSIZED,
    SPAM,
    Site,
    SiteProcess,
    added,
    novel,
    read_to_end,
    removed,
    spam,
    spamd_request,
)
from tests.harness import eventually

PASSED = b"SPAMD/1.1 0 EX_OK\r\nSpam: False ; 0.0 / 5.0\r\n\r\n"
TRY_AGAIN = b"SPAMD/1.1 75 EX_TEMPFAIL"
AT_THE_LIMIT = OVERSIZED[:LIMIT]


def is_passed(checked):
    return (checked["action"], checked["score"], checked["is_skipped"]) == ("no action", 0, True)


def test_oversized_mail_is_answered_as_ham_and_logged(site):
    assert site.spamd("CHECK", OVERSIZED) == PASSED
    assert site.exchange(b"REPORT SPAMC/1.2\r\n\r\n" + OVERSIZED).startswith(PASSED)
    assert is_passed(site.check(OVERSIZED))
    assert is_passed(site.check([OVERSIZED]))  # chunked
    assert [event["reason"] for event in site.events("unscored")[-4:]] == ["too_large"] * 4
    assert b"Action: no action" in site.rspamc(message=OVERSIZED * 10).stdout


@pytest.mark.parametrize("mode", [(), ("--headers",), ("-x",), ("-x", "--headers")])
def test_spamc_passes_its_own_copy_of_oversized_mail(site, mode):
    passed = site.spamc("-s", "9000000", *mode, message=OVERSIZED)
    assert (passed.returncode, passed.stdout) == (0, OVERSIZED)


def test_aiospamc_is_told_why_oversized_mail_does_not_come_back(site):
    with pytest.raises(aiospamc.responses.TemporaryFailureException, match="larger than the limit"):
        asyncio.run(aiospamc.process(OVERSIZED, host="127.0.0.1", port=site.spamd_port))


def test_the_limit_is_measured_after_decompression(site):
    for message, scored in ((AT_THE_LIMIT, True), (AT_THE_LIMIT + b"x", False), (bytes(30 * LIMIT), False)):
        assert (site.spamd("CHECK", zlib.compress(message, 1), b"Compress: zlib") != PASSED) == scored
        assert is_passed(site.check(pyzstd.compress(message), Compression="zstd")) != scored
    assert site.spamd("CHECK", AT_THE_LIMIT) != PASSED


def damaged(packed):
    return [b"", packed[:-3], packed + b"x", packed + packed, b"not compressed" + packed]


def test_damaged_compression_lets_mail_through_and_teaches_nothing(site):
    learn = (b"Set: local", b"Message-class: ham", b"User: damaged")
    for body in damaged(zlib.compress(SPAM)):
        assert site.spamd("CHECK", body, b"Compress: zlib") == PASSED
        assert site.spamd("PROCESS", body, b"Compress: zlib").startswith(TRY_AGAIN)
        assert b" 76 " in site.spamd("TELL", body, b"Compress: zlib", *learn)
    for body in damaged(pyzstd.compress(SPAM)):
        assert is_passed(site.check(body, Compression="zstd"))
        headers = {"Compression": "zstd", "Deliver-To": "damaged"}
        assert "zstd" in site.relay.post("/learnham", content=body, headers=headers).json()["detail"]
    assert is_passed(site.check(SPAM, Compression="lzma"))
    assert site.reports_of("damaged") == []


def test_oversized_mail_is_not_learned(site):
    assert b"larger than the limit" in site.spamd("TELL", OVERSIZED, b"Set: local", b"Message-class: spam")
    assert site.relay.post("/learnspam", content=OVERSIZED).status_code == 413


def test_mangled_requests_get_an_answer_and_cause_no_fault(site):
    rng = random.Random(1)
    for _ in range(500):
        verb, packed = rng.choice(["CHECK", "PROCESS", "HEADERS", "REPORT"]), rng.random() < 0.3
        fields = [b"Compress: zlib"] * packed
        request = bytearray(spamd_request(verb, zlib.compress(SPAM) if packed else SPAM, *fields))
        for _ in range(rng.randrange(1, 4)):
            at = rng.randrange(len(request))
            request[at : at + rng.randrange(2)] = rng.choice([b"\n", b"\r", b":", b"\0", b"\xff", b"9", b" "])
        assert site.exchange(bytes(request)).startswith(b"SPAMD/1.1 ")


def test_a_fault_of_ours_lets_the_mail_through(site, monkeypatch):
    monkeypatch.setattr(Service, "score", lambda *_: 1 / 0)
    forged = spam("", "X-Spam-Flag: YES")
    assert site.spamd("CHECK", SPAM) == PASSED
    assert is_passed(site.check(SPAM))
    assert site.spamd("PROCESS", forged).endswith(
        b"tests=NOT_SCORED autolearn=disabled\r\nX-Spam-Checker-Version: bayesgate\r\n" + SPAM
    )
    for message in (forged, forged + b"filler text\r\n" * 30_000):
        replies = site.milter(message)
        assert (removed(replies), replies[-1]) == ([("X-Spam-Flag", 1)], (b"c", b""))
    assert [event["type"] for event in site.events("fault")] == ["ZeroDivisionError"] * 5
    site.log = ""


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    home = tmp_path_factory.mktemp("guarded")
    arguments = (
        "--no-starter",
        "--spamd-socket",
        home / "spamd.sock",
        "--milter-socket",
        home / "milter.sock",
    )
    with Site(home / "store", *arguments, score_token="scoring", timeout_seconds=1, enforce_after=0) as site:
        yield site.teach()


def test_tell_is_off_unless_allowed(guarded):
    assert guarded.spamc("-u", "nobody", "-L", "spam", message=novel()).returncode == 74
    local = aiospamc.ActionOption(local=True, remote=False)
    with pytest.raises(aiospamc.responses.NoPermissionException, match="--allow-tell"):
        asyncio.run(aiospamc.tell(novel(), "spam", local, host="127.0.0.1", port=guarded.spamd_port))
    assert guarded.reports_of("nobody") == []


def test_the_score_token_guards_the_rspamd_door(guarded):
    for method, path in (("POST", "/checkv2"), ("GET", "/stat"), ("GET", "/ping")):
        assert guarded.http.request(method, path).status_code == 401
    assert [(event["door"], event["reason"]) for event in guarded.events("unscored")] == [
        ("rspamd", "unauthorized")
    ]
    assert guarded.check(SPAM, Password="scoring")["action"] == "add header"
    assert guarded.http.post("/checkv2", content=SPAM, auth=("anyone", "scoring")).status_code == 200
    assert guarded.http.post("/learnspam", content=SPAM, headers={"Password": "scoring"}).status_code == 403


def test_the_score_token_is_a_macro_on_the_milter_port_and_not_needed_on_its_socket(guarded):
    assert guarded.milter(SPAM, {"{bayesgate_token}": "wrong"}) == guarded.milter(SPAM) == [(b"c", b"")]
    assert guarded.events("unscored")[-1]["reason"] == "unauthorized"
    assert "X-Spam-Flag" in added(guarded.milter(SPAM, {"{bayesgate_token}": "scoring"}))
    with closing(MilterClient(guarded.store.with_name("milter.sock"))) as client:
        assert "X-Spam-Flag" in added(client.send(Delivery(SPAM)))


def test_the_score_token_is_the_user_name_on_tcp_and_not_needed_on_the_unix_socket(guarded, classified):
    assert guarded.spamd("CHECK", SPAM, b"User: someone") == PASSED
    assert guarded.events("unscored")[-1]["reason"] == "unauthorized"
    assert guarded.spamc("-y", "-u", "scoring", message=SPAM).stdout == b"CONTENT_SPAM"
    assert classified[-1][1].recipients == ()
    assert (
        guarded.spamc("-y", "-U", guarded.store.with_name("spamd.sock"), message=SPAM).stdout
        == b"CONTENT_SPAM"
    )


def test_idle_and_slow_connections_time_out(guarded):
    with guarded.connect() as idle, guarded.connect() as slow, guarded.connect() as slow_process:
        slow.sendall(spamd_request("CHECK", SPAM, b"User: scoring")[:-1])
        slow_process.sendall(spamd_request("PROCESS", SPAM, b"User: scoring")[:-1])
        assert read_to_end(idle) == b""
        assert read_to_end(slow) == PASSED
        assert read_to_end(slow_process).startswith(TRY_AGAIN)


def test_past_capacity_mail_is_let_through_and_the_room_comes_back(tmp_path):
    large = spam("filler text\r\n" * 50_000)
    with Site(tmp_path / "store", "--no-starter", max_buffered_bytes=LIMIT, max_connections=4) as site:

        def is_scored():
            return b"NOT_SCORED" not in site.spamd("SYMBOLS", large)

        with site.connect() as holder:
            holder.sendall(spamd_request("CHECK", large)[:-1])
            site.wait_until_read()
            assert not is_scored()
            assert is_passed(site.check(pyzstd.compress(large), Compression="zstd"))
            assert b"NOT_ENFORCING" in site.spamd("SYMBOLS", SPAM)
        for _ in range(3):
            with site.connect() as vanishing:
                vanishing.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                vanishing.sendall(spamd_request("PROCESS", large))
            eventually(is_scored)
            assert not is_passed(site.check(pyzstd.compress(large), Compression="zstd"))

        with ExitStack() as crowd:
            *_, last = (crowd.enter_context(site.connect()) for _ in range(5))
            assert read_to_end(last).startswith(TRY_AGAIN)


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
def test_a_stopping_service_finishes_the_request_under_way_and_waits_for_no_idle_client(tmp_path, workers):
    request = spamd_request("PROCESS", SPAM)
    site = SiteProcess(tmp_path / "store", "--no-starter", workers=workers)
    with (
        site,
        site.connect() as busy,
        site.connect() as idle,
        closing(MilterClient(site.milter_port)) as milter,
    ):
        [session] = message_writes(Delivery(SPAM), milter.steps)
        milter.socket.sendall(session[:-5])
        busy.sendall(request[:-10])
        site.exchange(b"PING SPAMC/1.5\r\n")  # by its answer, the two before it have been accepted
        site.process.terminate()
        assert read_to_end(idle) == b""
        busy.sendall(request[-10:])
        assert read_to_end(busy).endswith(SPAM)
        milter.socket.sendall(session[-5:])
        assert "X-Bayesgate" in added(milter.replies())
        assert site.process.wait(20) == 0
