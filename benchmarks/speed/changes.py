"""What reports and changes cost, on both databases, and what they do to scoring meanwhile."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import cycle

from benchmarks.corpora import Corpus
from benchmarks.processes import cpu_seconds, family
from benchmarks.service import RELAY_TOKEN, Service, new_store, run_bayesgate, serving
from benchmarks.speed import peers
from benchmarks.speed.load import Run, in_turns, new_reports, posts, wrk
from benchmarks.studies import Cells


def reports(corpus: Corpus, rounds: int) -> Cells:
    """Sent with the feedback token, so the daily cap is looked up, though set out of reach."""
    mail = corpus.shuffled(0)
    requests = new_reports(mail, RELAY_TOKEN)
    with peers.postgresql() as url:
        for name, database in (("SQLite", ""), ("PostgreSQL", url)):
            with (
                new_store() as store,
                serving(store, database_url=database, reporter_daily_cap=10**6) as running,
            ):
                loads = {
                    f"{name}, {connections} at a time": partial(
                        wrk, running.port, requests, connections=connections
                    )
                    for connections in (1, 8)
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
        yield name, f"{1e6 / run.rate:.0f} µs ({runs['One worker'].rate / run.rate:.0%})"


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
