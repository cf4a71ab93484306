"""What reports and changes cost, on both databases, and what they do to scoring meanwhile."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryFile
from time import perf_counter
from typing import Final

from benchmarks import peers
from benchmarks.corpora import Corpus
from benchmarks.processes import cpu_seconds, family
from benchmarks.service import CURRENT, RELAY_TOKEN, Service, new_store, run_bayesgate, serving
from benchmarks.speed.load import NO_DAILY_CAPS, Run, in_turns, new_reports, posts, wrk
from benchmarks.speed.release import COMMIT, released
from benchmarks.studies import Cells

_COMMIT_BYTES: Final = 10 * 4096


def reports(corpus: Corpus, rounds: int) -> Cells:
    """Sent with the feedback token, so the daily cap is looked up, though set out of reach."""
    requests = new_reports(corpus.shuffled(0), RELAY_TOKEN)
    with ExitStack() as stack:
        ports = {}
        for name, program in (("ours", CURRENT), ("theirs", released())):
            store = stack.enter_context(new_store())
            ports[name] = stack.enter_context(serving(store, program, **NO_DAILY_CAPS)).port
        loads: dict[str, Callable[[], Run]] = {
            f"{name} {connections}": partial(wrk, port, requests, connections=connections)
            for connections in (1, 8)
            for name, port in ports.items()
        }
        runs = in_turns(loads | {"disk": partial(_syncs, store)}, rounds)
    for connections in (1, 8):
        ours, theirs = (runs[f"{name} {connections}"] for name in ("ours", "theirs"))
        yield (
            f"{connections} at a time: a second, {COMMIT}'s, ratio",
            f"{ours.rate:,.0f}, {theirs.rate:,.0f}, {ours.times(theirs):.1f}",
        )
    yield "The disk alone: synced writes a second", f"{runs['disk'].rate:,.0f}"


def _syncs(folder: Path) -> Run:
    """Writes of the size that a commit makes, round a file as SQLite's log goes round."""
    content, count = os.urandom(_COMMIT_BYTES), 0
    with TemporaryFile(dir=folder) as file:
        began = perf_counter()
        while (seconds := perf_counter() - began) < 1:
            os.pwrite(file.fileno(), content, count % 100 * len(content))
            os.fdatasync(file.fileno())
            count += 1
    return Run(count, seconds)


def reports_on_postgresql(corpus: Corpus, rounds: int) -> Cells:
    requests = new_reports(corpus.shuffled(0), RELAY_TOKEN)
    with (
        peers.postgresql() as url,
        new_store() as store,
        serving(store, database_url=url, **NO_DAILY_CAPS) as running,
    ):
        loads = {
            f"{each} at a time": partial(wrk, running.port, requests, connections=each) for each in (1, 8)
        }
        for heading, run in in_turns(loads, rounds).items():
            yield heading, f"{run.rate:,.0f}"


def workers(corpus: Corpus, rounds: int) -> Cells:
    mail = corpus.shuffled(0)

    def cpu_of(running: Service) -> Run:
        pids = family(running.pid)
        before = cpu_seconds(pids)
        return wrk(running.port, posts("/score", mail))._replace(seconds=cpu_seconds(pids) - before)

    with peers.postgresql() as url, new_store(mail[::2]) as store, new_store() as node, ExitStack() as stack:
        run_bayesgate("migrate", "--store", store, "--database-url", url)
        services = {
            "One worker": serving(store),
            "Two workers": serving(stack.enter_context(new_store(mail[::2])), workers=2),
            "One worker on PostgreSQL": serving(node, database_url=url),
        }
        runs = in_turns(
            {name: partial(cpu_of, stack.enter_context(s)) for name, s in services.items()}, rounds
        )
    for name, run in runs.items():
        yield name, f"{1e6 / run.rate:.0f} µs ({runs['One worker'].times(run):.0%})"


def latency(corpus: Corpus, rounds: int) -> Cells:
    """Each kind of change is repeated without a pause, for as long as the scores are timed."""
    mail = corpus.shuffled(0)
    unseen = (message.numbered(number) for number, message in enumerate(cycle(mail)))

    def during(running: Service, change: Callable[[Service], object]) -> Run:
        finished = threading.Event()

        def repeat() -> None:
            while not finished.is_set():
                change(running)

        with ThreadPoolExecutor() as pool:
            repeating = pool.submit(repeat)
            try:
                return wrk(running.port, posts("/score", mail))
            finally:
                finished.set()
                repeating.result()

    def report(running: Service) -> None:
        running.teach([next(unseen)])

    def switch(running: Service) -> None:
        running.call("POST", "/admin/models/v1/activate", force=True)
        running.call("POST", "/admin/rollback")

    def revoke(running: Service) -> None:
        report(running)
        running.call("POST", "/admin/feedback/revoke", since=0)

    with (
        new_store(mail[::2]) as store,
        serving(store) as running,
        new_store(mail[::2]) as other,
        serving(other, checkpoint_reports=1) as saving,
    ):
        loads = {
            "Nothing else": partial(wrk, running.port, posts("/score", mail)),
            "Reports": partial(during, running, report),
            "Reports and checkpoints": partial(during, saving, report),
            "Switches": partial(during, running, switch),
            "Revokes": partial(during, running, revoke),
        }
        runs = in_turns(loads, rounds)
    for name, run in runs.items():
        yield name, f"{run.p99_ms:.1f} ms ({run.p99_ms / runs['Nothing else'].p99_ms:.1f} x)"
