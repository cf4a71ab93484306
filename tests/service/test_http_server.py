"""HTTP on the wire: upgrades, pipelining, and clients that are slow, odd or too many."""

import asyncio
import json
import select
import socket
from contextlib import ExitStack, suppress
from http.client import HTTPResponse
from urllib.parse import urljoin

import httpx
import pytest

from tests.harness import ADMIN_TOKEN, Server, eventually

ADMIN = f"Authorization: Bearer {ADMIN_TOKEN}"
H2C = ("Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABkAAQCAAAAAAIAAAAA")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("http") / "store") as running:
        yield running


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=30)


def head(length, *headers, path="/score"):
    framing = "Transfer-Encoding: chunked" if length is None else f"Content-Length: {length}"
    return "\r\n".join([f"POST {path} HTTP/1.1", "Host: x", framing, *headers, "", ""]).encode()


def post(body, *headers, path="/score"):
    return head(len(body), *headers, path=path) + body


def reply_on(client):
    reply = HTTPResponse(client)
    reply.begin()
    body = reply.read()
    return reply.status, body if reply.status == 400 else json.loads(body)


def rest_of(client):
    with client.makefile("rb") as stream:
        return stream.read()


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("apart", [False, True])
def test_a_request_that_offers_an_upgrade_is_served_with_its_body(server, chunked, apart):
    revision = server.report(f"a prize for {chunked} {apart}", "spam")["revision"]
    body = b'{"dry_run": true}'
    start = head(None if chunked else len(body), ADMIN, *H2C, path="/admin/rollback")
    rest = b"%x\r\n%s\r\n0\r\nX-Trailer: 1\r\n\r\n" % (len(body), body) if chunked else body
    with connect(server) as client:
        client.sendall(start if apart else start + rest)
        server.score("the server has read that by now")
        client.sendall(rest if apart else b"")
        assert reply_on(client)[0] == 200
        client.sendall(post(b"lunch at noon", *H2C))
        assert reply_on(client) == (200, server.http.post("/score", content="lunch at noon").json())
    assert server.score("nothing was rolled back")["revision"] == revision


def test_a_request_that_ends_early_is_not_acted_on(server):
    revision = server.report("a prize for the early", "spam")["revision"]
    with connect(server) as client:
        client.sendall(head(17, ADMIN, path="/admin/rollback"))
        client.shutdown(socket.SHUT_WR)
        assert rest_of(client) == b""
    assert server.score("nothing was rolled back")["revision"] == revision


def test_pipelined_requests_are_answered_in_order_even_after_the_client_stops_sending(server):
    round_of = [post(b"lunch"), b"GET /prior HTTP/1.1\r\n\r\n", post(b"x", path="/feedback"), post(b"")]
    with connect(server) as client:
        client.sendall(b"".join(round_of * 200) + b"nonsense\r\n\r\n")
        client.shutdown(socket.SHUT_WR)
        statuses = [reply[:3] for reply in rest_of(client).split(b"HTTP/1.1 ")[1:]]
    assert statuses == [b"200", b"200", b"401", b"422"] * 200 + [b"400"]


def test_pipelined_requests_that_offer_an_upgrade_are_all_answered(server):
    with connect(server) as client:
        client.sendall((post(b"lunch", *H2C) + b"\r\n") * 560)
        client.shutdown(socket.SHUT_WR)
        assert rest_of(client).count(b"HTTP/1.1 200") == 560


def test_requests_may_be_cut_into_packets_anywhere(server):
    chunked = head(None, *H2C) + b"005;note\r\nlunch\r\n0a\r\n\r\n\r\n at 12\r\n0\r\nA: b\r\n\r\n"
    expected = server.http.post("/score", content="lunch\r\n\r\n at 12").content
    with connect(server) as client:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in chunked + post(b"lunch\r\n\r\n at 12", "Connection: close"):
            client.sendall(bytes([byte]))
            server.portal.call(asyncio.sleep, 0)
        assert rest_of(client).count(expected) == 2


def test_a_client_that_reads_no_replies_is_no_longer_read_from(server):
    def scanned():
        return server.http.get("/stat").json()["scanned"]

    burst, before, sent = post(b"a") * 1000, scanned(), 0
    with connect(server) as client, pytest.raises(TimeoutError):
        client.settimeout(1)
        while sent < 1_000_000:  # 250 MB of replies
            client.sendall(burst)
            sent += 1000
    assert scanned() - before < sent


def test_the_body_is_invited_only_if_it_is_wanted(server):
    with connect(server) as client:
        client.sendall(head(5, "Expect: 100-continue"))
        assert client.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        client.sendall(b"lunch")
        assert reply_on(client)[0] == 200
        client.sendall(head(5, "Expect: 100-continue", path="/feedback"))
        assert client.recv(100).startswith(b"HTTP/1.1 401")


def test_a_refused_body_is_skipped_and_the_connection_goes_on(server):
    with connect(server) as client:
        client.sendall(post(b"x" * 3_000_000, path="/feedback"))
        assert reply_on(client)[0] == 401
        client.sendall(post(b"lunch"))
        assert reply_on(client)[0] == 200


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (b"POST /score HTTP/1.0\r\nContent-Length: 1\r\n\r\na", 200),
        (post(b"a", "Connection: close", path="http://example.com/sc%6Fre?threshold=1"), 200),
        (post(b"x" * 3_000_000, "Connection: close", path="/feedback"), 401),
        (head(10**10, "Connection: close"), 413),
        (post(b"a", "X-Long: " + "a" * 3_000_000), 413),
        (post(b"a", *["Rcpt: a"] * 20_000), 413),
        (b"\x16\x03\x01 a client that speaks TLS", 400),
        (post(b"a", "Connection: close").replace(b": 1", b": " + b"0" * 5_000 + b"1"), 200),
        (head(None) + b"not a size\r\n", 400),
        (head(1, "Content-Length: 2") + b"ab", 400),
        (b"CONNECT example.com:25 HTTP/1.1\r\n\r\n", 400),
        (b"GET /\xff HTTP/1.1\r\n\r\n", 400),
    ],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_the_last_reply_arrives_whole_before_the_connection_ends(server, sent, status):
    with connect(server) as client:
        client.sendall(sent)
        assert reply_on(client)[0] == status
        assert client.recv(1) == b""
    assert '"fault"' not in server.log


def test_head_gets_no_body(server):
    with connect(server) as client:
        client.sendall(b"HEAD /ping HTTP/1.1\r\n\r\nHEAD /nowhere HTTP/1.1\r\nConnection: close\r\n\r\n")
        first, second, rest = rest_of(client).split(b"\r\n\r\n")
    assert (first[:12], second[:12], rest) == (b"HTTP/1.1 200", b"HTTP/1.1 404", b"")


def test_slow_and_idle_requests_are_cut_off(start_server):
    server = start_server(timeout_seconds=0.3)
    with ExitStack() as stack:
        clients = [stack.enter_context(connect(server)) for _ in range(3)]
        for client, sent in zip(clients, (b"", b"POST /sco", head(10) + b"half"), strict=True):
            client.sendall(sent)
        for client in clients:
            received = b""
            with suppress(ConnectionResetError):
                received = client.recv(100)
            assert received == b""


def test_past_capacity_large_messages_are_shed_and_ordinary_ones_scored(start_server):
    server = start_server(max_buffered_bytes=2_000_000)
    large = b"word " * 200_000

    def is_shed_beside_a_hog():
        with connect(server) as hog:
            hog.sendall(head(1_500_001) + b"x" * 1_500_000)
            statuses = [
                server.http.post("/score", content=each).status_code for each in [b"lunch"] * 20 + [large]
            ]
            return statuses == [200] * 20 + [503] and server.http.post("/score", content="lunch").is_success

    eventually(is_shed_beside_a_hog)
    eventually(lambda: server.http.post("/score", content=large).status_code == 200)
    assert "bayesgate_shed_total 0.0" not in server.http.get("/metrics").text


def test_unfinished_heads_count_against_the_capacity_until_their_clients_leave(start_server):
    server = start_server(max_buffered_bytes=5_000_000)
    with ExitStack() as stack:
        clients = [stack.enter_context(connect(server)) for _ in range(20)]
        for client in clients:
            client.sendall(b"POST /score HTTP/1.1\r\nX-Long: " + b"a" * 1_000_000)
        eventually(lambda: len(select.select(clients, [], [], 0)[0]) >= 16)
        assert {reply_on(client)[0] for client in select.select(clients, [], [], 0)[0]} == {503}
        assert server.http.post("/score", content="lunch").is_success
    eventually(lambda: server.http.post("/score", content=b"word " * 800_000).is_success)


@pytest.mark.parametrize("sent", [b"P", head(10)], ids=["one byte", "no body"])
def test_connections_that_stall_give_way_to_a_health_check(start_server, sent):
    server = start_server(max_connections=50)

    def is_healthy():
        with suppress(httpx.TransportError):
            return server.http.get("/healthz").is_success

    with ExitStack() as stack:
        for _ in range(60):
            stack.enter_context(connect(server)).sendall(sent)
        assert is_healthy() if sent == b"P" else eventually(is_healthy)


def test_behind_a_proxy_the_operator_is_named_and_no_redirect_leaves_tls(server):
    def actor(forwarded):
        server.admin.put("/prior", json={"spam_prior": 0.4}, headers={"X-Forwarded-For": forwarded})
        server.admin.delete("/prior", headers={"X-Forwarded-For": forwarded})
        return server.call("GET", "/admin/history")["history"][0]["actor"]

    assert actor("198.51.100.1, 192.0.2.7") == "admin@192.0.2.7"  # the first is the client's own claim
    assert actor("the boss") == "admin"
    for path in ("/", "/console/"):
        location = server.http.get(path).headers["location"]
        assert urljoin(f"https://mail.example/spam{path}", location) == "https://mail.example/spam/console"


def test_a_caller_that_is_no_known_proxy_cannot_name_another_address(start_server, monkeypatch):
    monkeypatch.setenv("FORWARDED_ALLOW_IPS", "192.0.2.1")
    server = start_server()
    server.admin.put("/prior", json={"spam_prior": 0.4}, headers={"X-Forwarded-For": "192.0.2.7"})
    assert server.call("GET", "/admin/history")["history"][0]["actor"] == "admin@127.0.0.1"


def test_past_the_limit_a_connection_is_refused_unless_an_idle_one_can_give_way(start_server):
    server = start_server(max_connections=2)

    def is_let_in():
        with connect(server) as client, suppress(ConnectionError):
            client.sendall(post(b"lunch"))
            return reply_on(client)[0] == 200

    with connect(server) as first, connect(server) as second:
        for client in (first, second):
            client.sendall(head(5, "Expect: 100-continue"))
            assert client.recv(100).startswith(b"HTTP/1.1 100")
        with connect(server) as third:
            assert reply_on(third)[0] == 503
        first.sendall(b"lunch")
        assert reply_on(first)[0] == 200
        eventually(is_let_in)
        assert first.recv(1) == b""
        second.sendall(b"lunch")
        assert reply_on(second)[0] == 200
