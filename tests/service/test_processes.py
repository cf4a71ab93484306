"""`bayesgate serve` as processes: workers, signals, a full disk and the limits of the system."""

import fcntl
import os
import random
import re
import resource
import signal
import socket
import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from itertools import count
from pathlib import Path
from unittest.mock import Mock

import httpx
import pytest

from bayesgate.runtime.polling import Poller
from bayesgate.runtime.supervisor import WorkerConfig, WorkerProcess
from benchmarks.processes import free_port, listens
from tests.harness import START_SECONDS, ServerProcess, eventually, require_program, run_process
from tests.service.sample_mail import message, score_on, scores, teach

pytestmark = pytest.mark.slow


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=20)


def posting(length):
    return b"POST /score HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n" % length


def test_every_worker_has_each_change_at_once_and_a_dead_one_is_replaced(start_empty_process):
    server = start_empty_process(workers=2)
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


def test_sigterm_finishes_the_request_under_way(start_process):
    server = start_process()
    with connect(server) as client:
        client.sendall(posting(10) + b"lunch")
        server.score("the worker has read the other request by now")
        server.process.terminate()
        eventually(lambda: not server.listens())
        client.sendall(b" time")
        assert client.recv(100).startswith(b"HTTP/1.1 200")
    assert server.process.wait(20) == 0


def test_whatever_was_acknowledged_survives_kill_9(start_empty_process):
    server, rng, numbers, acknowledged = (
        start_empty_process(checkpoint_reports=20),
        random.Random(1),
        count(),
        {},
    )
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


def test_a_full_disk_refuses_writes_while_scoring_goes_on(start_process):
    server = start_process("--no-starter")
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


def test_a_worker_that_freezes_in_the_way_of_a_change_is_replaced(start_process):
    server = start_process("--no-starter")
    (frozen,) = server.workers()

    def freeze_with_the_lock():
        os.kill(frozen, signal.SIGSTOP)
        eventually(lambda: "State:\tT" in Path(f"/proc/{frozen}/status").read_text())
        with (server.store / "model.lock").open() as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        os.kill(frozen, signal.SIGCONT)
        return False

    def score_until_cut_off():
        batch = {"messages": [{"text": message("spam", number), "explain": "all"} for number in range(100)]}
        with suppress(httpx.TransportError):
            while server.admin.post("/score/batch", json=batch).is_success:
                pass

    scoring = threading.Thread(target=score_until_cut_off)
    scoring.start()
    eventually(freeze_with_the_lock, 60)
    run_process("models", "policy", "--shadow", "--store", server.store)
    scoring.join()
    assert server.call("GET", "/admin/policy")["shadow"] and frozen not in server.workers()
    assert '"worker_frozen"' in server.log


def test_a_worker_that_freezes_before_it_is_ready_is_replaced_after_time_to_compile():
    node = Mock(attend=lambda channels: Poller(print).add(channels.polls), shared=Mock(files=[]))
    worker = WorkerProcess(WorkerConfig(None, None, []))

    def is_replaced_within(seconds):
        first = worker.process
        for _ in range(20 * seconds):  # silence is counted in calls
            worker.watch(node)
            worker.process.send_signal(signal.SIGSTOP)
        with suppress(subprocess.TimeoutExpired):
            first.wait(1)
        return first.returncode == -signal.SIGKILL

    try:
        worker.join(node)
        frozen = worker.process
        assert not is_replaced_within(290) and is_replaced_within(20)
        eventually(lambda: worker.watch(node) or worker.process is not frozen)
        assert not is_replaced_within(550) and is_replaced_within(60)
    finally:
        worker.process.kill()
        worker.process.wait()


def test_metrics_are_refused_while_the_keeper_is_frozen(start_process):
    server = start_process("--no-starter")
    server.process.send_signal(signal.SIGSTOP)
    assert server.http.get("/metrics", timeout=9).status_code == 503
    server.process.send_signal(signal.SIGCONT)
    assert server.http.get("/metrics").is_success


def test_a_worker_that_keeps_dying_is_started_ever_later(start_process):
    server, killed = start_process("--no-starter"), set()
    for _ in range(3):
        (worker,) = eventually(lambda: set(server.workers()) - killed)
        os.kill(worker, signal.SIGKILL)
        killed.add(worker)
    eventually(lambda: server.log.count("worker_replaced") == 3)
    assert [float(wait) for wait in re.findall(r'"after":([\d.]+)', server.log)] == [0, 0.25, 0.5]
    assert server.score("the next one works")["label"]


def test_sigterm_ends_a_service_whose_database_does_not_answer(start_process):
    server = start_process("--no-starter")
    server.score("there are statistics to write")
    with closing(sqlite3.connect(server.store / "ledger.sqlite")) as database:
        database.execute("begin exclusive")
        server.score("and more")
        assert server.stop() == 0


def test_idle_connections_cannot_use_up_the_descriptors(tmp_path):
    class Limited(ServerProcess):
        launcher = (require_program("prlimit"), "--nofile=256:256")

    with Limited(tmp_path / "store") as server, ExitStack() as stack:
        server.report("casino", "spam")
        for _ in range(300):
            stack.enter_context(connect(server))

        server.call("POST", "/admin/rollback")
        assert httpx.post(f"{server.url}/score", content="lunch", verify=False).is_success
        assert '"few_descriptors"' in server.log and '"fault"' not in server.log


def test_systemd_is_told_once_the_ports_answer_even_beside_other_packages(tmp_path, monkeypatch):
    for package in ("app", "bayesgate"):
        (tmp_path / package).mkdir()
        (tmp_path / package / "__init__.py").write_text("raise SystemExit('the wrong package')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NOTIFY_SOCKET", "notify")
    server = ServerProcess(tmp_path / "store", spamd_port=free_port())
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, ThreadPoolExecutor() as pool:
        manager.bind("notify")
        manager.settimeout(START_SECONDS)
        first = pool.submit(
            lambda: (manager.recv(100), server.listens(), listens(server.settings["spamd_port"]))
        )
        with server:
            assert first.result() == (b"READY=1", True, True)
            assert manager.recv(100) == b"WATCHDOG=1"
