"""Large tables and long ledgers."""

import random
import string
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any, Final

from bayesgate.clock import DAY
from bayesgate.labels import Label, label_of
from bayesgate.ledger.intake import Report, take
from bayesgate.ledger.keeper import Keeper
from bayesgate.mail import Reading, identity, read_message
from bayesgate.settings import Settings, settings_from
from bayesgate.telemetry.delivery_log import Picked
from bayesgate.versions.retention import checkpoint, is_checkpoint_due
from benchmarks import peers
from benchmarks.corpora import Corpus, Mail, plain_message
from benchmarks.processes import family, megabytes, seconds_of
from benchmarks.service import CURRENT, Service, new_store, run_bayesgate, serving
from benchmarks.speed.busy_site import counted, deliveries
from benchmarks.speed.load import in_turns, new_reports, posts, wrk
from benchmarks.speed.release import LAST_COMMIT, last_release
from benchmarks.speed.sizes import SIZES
from benchmarks.studies import Cells

_WORDS_A_MESSAGE: Final = 250  # and as many pairs
_TRAINED: Final = 1_000
_AT_ONCE: Final = 100
_REVOKE: Final = "/admin/feedback/revoke"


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
    """Reports and samples alternate. The rollback undoes an activation that preceded them all."""
    mail, count = corpus.shuffled(0), SIZES.count(100_000)
    with new_store(mail[:_TRAINED]) as store:
        run_bayesgate("models", "activate", "v2", "--store", store)
        _fill_ledger(store, mail[_TRAINED:], count)
        with serving(store) as running:
            recent = running.call("GET", f"/admin/feedback?limit={count // 10}")["reports"][-1]["at"]
            total = running.call("GET", "/admin/feedback")["total"]
            yield "Reports, and as many samples", f"{total:,}"
            for name, path, fields in (
                ("A reporter's share of the last tenth", _REVOKE, {"reporter": "user1", "since": recent}),
                ("A reporter who was there from the start", _REVOKE, {"reporter": "user2"}),
                ("A rollback across all of it", "/admin/rollback", {}),
            ):
                yield name, f"{seconds_of(running.call, 'POST', path, **fields):.1f} s"


def revoke_beside_the_release(corpus: Corpus, rounds: int) -> Cells:
    """Reports alone, since release 0.2.0 has no samples. Each round revokes another of the reporters."""
    requests, services, totals = new_reports(corpus.shuffled(0)), [], []
    with ExitStack() as stack:
        for program in (CURRENT, last_release()):
            services.append(stack.enter_context(serving(stack.enter_context(new_store()), program)))
            totals.append(_report_until(services[-1], requests, SIZES.count(100_000)))
        turns = [
            [seconds_of(each.call, "POST", _REVOKE, reporter=f"user{number}") for each in services]
            for number in range(rounds)
        ]
    ours, theirs = map(median, zip(*turns, strict=True))
    yield f"Entries in the ledger, {LAST_COMMIT}'s", f"{totals[0]:,}, {totals[1]:,}"
    yield f"Seconds, {LAST_COMMIT}'s, share", f"{ours:.1f}, {theirs:.1f}, {ours / theirs:.0%}"


def _fill_ledger(store: Path, mail: list[Mail], count: int) -> None:
    """Not through a door: a day takes only a few thousand samples, so these claim to be of many days."""
    messages = cycle([(read_message(raw), label_of(is_spam)) for raw, is_spam in mail])

    def numbered(name: str) -> tuple[Reading, Label]:
        reading, label = next(messages)
        return reading._replace(subject=name.encode() + reading.subject), label

    keeper = Keeper(settings_from(store=store))
    keeper.begin()
    for first in range(0, count, _AT_ONCE):
        numbers = range(first, min(first + _AT_ONCE, count))
        for number in numbers:
            reading, _ = numbered(f"sample {number} ")
            keeper.deliveries.picked.append(Picked(first * DAY, None, identity(reading), reading, True))
        take(keeper, [Report(*numbered(f"{n} "), f"user{n % 100}", trusted=True) for n in numbers])
        if is_checkpoint_due(keeper):
            checkpoint(keeper)
    keeper.deliveries.close()
    keeper.store.database.close()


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
