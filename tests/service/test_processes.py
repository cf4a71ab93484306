"""Workers, signals, a full disk, and clients that are slow or too many."""

import os
import random
import re
import resource
import signal
import socket
import threading
from contextlib import ExitStack, suppress
from itertools import count

import httpx

from tests.harness import eventually
from tests.service.sample_mail import message, score_on, scores, teach


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=20)


def posting(length):
    return b"POST /score HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n" % length


def test_every_worker_has_each_change_at_once_and_a_dead_one_is_replaced(start_empty):
    server = start_empty(workers=2)
    for number in range(3):
        revision = server.report(message("spam", number), "spam")["revision"]
        first, second = (score_on(server, worker) for worker in server.workers())
        assert first == second and first["revision"] == revision
    dead, survivor = server.workers()
    os.kill(dead, signal.SIGKILL)
    (replacement,) = eventually(lambda: set(server.workers()) - {dead, survivor})
    assert score_on(server, replacement) == first
    metrics = httpx.get(f"{server.url}/metrics", verify=False).text
    assert sum(map(float, re.findall(r"^bayesgate_verdicts_total.* (.*)", metrics, re.M))) == 7


def test_sigterm_finishes_the_request_under_way(start_server):
    server = start_server()
    with connect(server) as client:
        client.sendall(posting(10) + b"lunch")
        server.score("the worker has read the other request by now")
        server.process.terminate()
        eventually(lambda: not server.listens())
        client.sendall(b" time")
        assert client.recv(100).startswith(b"HTTP/1.1 200")
    assert server.process.wait(20) == 0


def test_whatever_was_acknowledged_survives_kill_9(start_empty):
    server, rng, numbers, acknowledged = start_empty(checkpoint_reports=20), random.Random(1), count(), {}
    for _ in range(4):
        timer = threading.Timer(rng.uniform(0.3, 1.5), server.process.kill)
        timer.start()
        with suppress(httpx.TransportError):
            for number in numbers:
                acknowledged[number] = server.report(message("spam", number), "spam")["id"]
                if number % 30 == 0:
                    server.call("POST", "/admin/models")
        timer.join()
        server.restart()
    assert len(acknowledged) > 10
    for number, report_id in acknowledged.items():
        again = server.report(message("spam", number), "spam")
        assert (again["status"], again["id"]) == ("duplicate", report_id)


def test_a_full_disk_refuses_writes_while_scoring_goes_on(start_server):
    server = start_server("--no-starter")
    teach(server, range(3))
    before = scores(server)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (100, resource.RLIM_INFINITY))
    for refused in (
        server.admin.post("/feedback?label=ham", content="casino"),
        server.admin.post("/admin/models"),
    ):
        assert refused.status_code == 503 and "the store's" in refused.json()["detail"]
    assert scores(server) == before
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert server.report("casino", "ham")["status"] == "learned"
    after = scores(server)
    assert scores(server.restart()) == after != before


def test_slow_idle_and_endless_requests_are_cut_off(start_server):
    server = start_server(timeout_seconds=1)
    with ExitStack() as stack:
        clients = [stack.enter_context(connect(server)) for _ in range(3)]
        for client, sent in zip(clients, (b"", b"POST /sco", posting(10) + b"half"), strict=True):
            client.sendall(sent)
        for client in clients:
            with suppress(ConnectionResetError):
                assert client.recv(100) == b""
    with connect(server) as client:
        client.sendall(posting(10**10))
        assert client.recv(100).startswith(b"HTTP/1.1 413")
    with connect(server) as client, suppress(ConnectionError):
        client.sendall(
            b"POST /score HTTP/1.1\r\nX-Long: " + b"a" * 3_000_000 + b"\r\nContent-Length: 1\r\n\r\na"
        )
        assert client.recv(100).startswith(b"HTTP/1.1 413")


def test_past_capacity_large_messages_are_shed_and_ordinary_ones_scored(start_server):
    server = start_server(max_buffered_bytes=2_000_000, max_connections=8)
    large = b"word " * 200_000
    with connect(server) as hog:
        hog.sendall(posting(1_500_001) + b"x" * 1_500_000)
        eventually(lambda: server.http.post("/score", content=large).status_code == 503)
        assert server.http.post("/score", content="lunch").status_code == 200
    eventually(lambda: server.http.post("/score", content=large).status_code == 200)
    with ExitStack() as stack:
        last = [stack.enter_context(connect(server)) for _ in range(9)][-1]
        assert last.recv(100).startswith(b"HTTP/1.1 503")
    assert "bayesgate_shed_total 0.0" not in server.http.get("/metrics").text
