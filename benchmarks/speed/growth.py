"""Large tables and long ledgers."""

import random
import string
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any, Final

from bayesgate.settings import Settings
from benchmarks.corpora import Corpus, Mail, plain_message
from benchmarks.processes import family, megabytes, seconds_of
from benchmarks.service import Service, new_store, serving
from benchmarks.speed import peers
from benchmarks.speed.busy_site import counted, deliveries
from benchmarks.speed.load import in_turns, new_reports, posts, wrk
from benchmarks.speed.sizes import SIZES
from benchmarks.studies import Cells

_WORDS_A_MESSAGE: Final = 250  # and as many pairs


def _made_up_mail(tokens: int) -> list[Mail]:
    chance = random.Random(0)

    def text() -> str:
        return " ".join("".join(chance.choices(string.ascii_lowercase, k=8)) for _ in range(_WORDS_A_MESSAGE))

    return [
        Mail(plain_message(text()), bool(number % 2)) for number in range(tokens // _WORDS_A_MESSAGE // 2)
    ]


def _start(stack: ExitStack, store: Path) -> tuple[Service, float]:
    began = perf_counter()
    return stack.enter_context(serving(store)), perf_counter() - began


def _memory(running: Service) -> str:
    keeper, worker = map(megabytes, family(running.pid))
    return f"worker {worker} MB, keeper {keeper} MB"


def _report_until(running: Service, requests: list[bytes], count: int) -> int:
    while (revision := running.call("GET", "/readyz")["revision"]) < count:
        wrk(running.port, requests, max(1, min(60, (count - revision) // 5_000)))
    return int(revision)


def large_table(corpus: Corpus, rounds: int) -> Cells:
    mail = corpus.shuffled(0)
    with (
        new_store(_made_up_mail(10_000)) as small,
        new_store(_made_up_mail(1_000_000)) as large,
        ExitStack() as stack,
    ):
        services = {}
        for name, store in (("10,000 tokens", small), ("A million tokens", large)):
            running, seconds = _start(stack, store)
            services[name] = running
            yield f"{name}: start", f"{seconds:.1f} s"
            yield f"{name}: scores a second", f"{wrk(running.port, posts('/score', mail)).rate:,.0f}"
            yield f"{name}: memory", _memory(running)
            running.call("POST", "/admin/models")
            running.teach(mail[:100])
            yield f"{name}: rollback", f"{seconds_of(running.call, 'POST', '/admin/rollback'):.1f} s"
        # The same few messages, so that the small table stays small.
        loads = {name: partial(wrk, each.port, new_reports(mail[:10]), 2) for name, each in services.items()}
        for name, run in in_turns(loads, rounds).items():
            yield f"{name}: reports a second", f"{run.rate:,.0f}"


def revoke(corpus: Corpus, _rounds: int) -> Cells:
    mail = corpus.shuffled(0)
    count = SIZES.count(100_000)
    with new_store() as store, serving(store) as running:
        yield "Reports in the ledger", f"{_report_until(running, new_reports(mail), count):,}"
        listed = running.call("GET", f"/admin/feedback?before={count * 9 // 10}&limit=1")["reports"]
        for name, which in (
            ("A reporter's share of the last tenth", {"reporter": "user1", "since": listed[0]["at"]}),
            ("A reporter who was there from the start", {"reporter": "user2"}),
        ):
            yield name, f"{seconds_of(running.call, 'POST', '/admin/feedback/revoke', **which):.1f} s"


def million_reports(corpus: Corpus, _rounds: int) -> Cells:
    """At a smaller scale, retention and checkpoints are scaled too."""
    requests, limits = new_reports(corpus.shuffled(0)), _scaled("retention_reports", "checkpoint_reports")
    with new_store() as store:
        for count in map(SIZES.count, (250_000, 500_000, 750_000, 1_000_000)):
            yield (
                f"{count:,} reports",
                _after(store, limits, partial(_report_until, requests=requests, count=count)),
            )


def million_deliveries(corpus: Corpus, _rounds: int) -> Cells:
    """Goes on past the log's bound, which is scaled too."""
    mail, limits = corpus.shuffled(0), _scaled("delivery_log_records") | {"enforce_after": 0}
    step = SIZES.count(1_000_000)
    deliver = partial(_deliver, requests=deliveries(mail), count=step)
    with new_store(mail[::2]) as store:
        for count in range(step, 5 * step, step):
            yield f"{count:,} deliveries", _after(store, limits, deliver)


def search(corpus: Corpus, rounds: int) -> Cells:
    """For what no record holds, so that all are read."""
    mail, count = corpus.shuffled(0), SIZES.count(1_000_000)
    selectors = ("recipient", "sender", "subject", "message_id", "queue_id")
    with peers.postgresql() as url:
        databases: dict[str, dict[str, Any]] = {"SQLite": {}, "PostgreSQL": {"database_url": url}}
        for name, settings in databases.items():
            with new_store() as store, serving(store, **settings) as running:
                _deliver(running, deliveries(mail), count)
                seconds = [
                    median(
                        seconds_of(running.call, "GET", f"/admin/deliveries?{each}=absent")
                        for _ in range(rounds)
                    )
                    for each in selectors
                ]
                dropped = counted(running, "deliveries_dropped")
            yield (
                f"{name}, {count:,} records",
                f"{min(seconds):.2f} to {max(seconds):.2f} s; {dropped:,.0f} dropped",
            )


def _deliver(running: Service, requests: list[bytes], count: int) -> None:
    sent = 0.0
    while sent < count:
        sent += wrk(running.port, requests, max(1, int(count - sent) // 20_000)).requests


def _scaled(*names: str) -> dict[str, Any]:
    return {name: SIZES.count(Settings.model_fields[name].default) for name in names}


def _after(store: Path, settings: dict[str, Any], grow: Callable[[Service], object]) -> str:
    with serving(store, **settings) as running:
        grow(running)
        memory = _memory(running)
    began = perf_counter()
    with serving(store, **settings):
        start = perf_counter() - began
    disk = sum(path.stat().st_size for path in store.rglob("*")) >> 20
    return f"{memory}, disk {disk:,} MB, start {start:.1f} s"
