"""The two filters under test, each trained once and then given deliveries and reports."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, AsyncExitStack, contextmanager
from pathlib import Path
from typing import Any, Final, Protocol

from bayesgate.labels import label_of
from bayesgate.ledger.intake import Report
from bayesgate.mail import Reading
from bayesgate.operations import Answer, Operation
from bayesgate.runtime.embedded import embedded_service
from bayesgate.runtime.performing import perform
from bayesgate.runtime.service import Service
from bayesgate.scoring.verdict import Verdict
from bayesgate.senders.envelope import Envelope
from bayesgate.settings import settings_from
from benchmarks.accuracy import filters
from benchmarks.corpora import Mail
from benchmarks.service import new_store

Addressed = Sequence[tuple[Mail, str | None]]  # with its recipient or reporter

_BOGOFILTER_CUTOFF: Final = 0.99  # its default


class Filter(Protocol):
    def flags(self, deliveries: Addressed) -> list[bool]: ...

    def report(self, reports: Addressed) -> None: ...


Trainer = Callable[[list[Mail]], AbstractContextManager[Filter]]


class Bayesgate:
    """The service behind the doors, in this process, so that a run does not depend on timing."""

    def __init__(self, runner: asyncio.Runner, service: Service) -> None:
        self._runner, self._service = runner, service

    def flags(self, deliveries: Addressed) -> list[bool]:
        async def deliver() -> list[bool]:
            service, flagged = self._service, []
            for message, recipient in deliveries:
                envelope = Envelope((recipient,), trusted=True) if recipient else None
                verdict = await service.score(await service.read(message.raw), "http", envelope)
                flagged.append(verdict["action"] != "accept")
            await service.flush()
            return flagged

        return self._runner.run(deliver())

    def report(self, reports: Addressed) -> None:
        for (raw, is_spam), reporter in reports:
            reading = self._runner.run(self._service.read_reported(raw, is_spam))
            self._runner.run(self._service.report(Report(reading, label_of(is_spam), reporter or "")))

    def verdict(self, reading: Reading) -> Verdict:
        """The site's own, for no recipient."""
        return self._runner.run(self._service.score(reading, "http"))

    def perform(self, asked: Operation) -> Answer:
        return self._runner.run(self._service.ask(perform, asked))


@contextmanager
def bayesgate(trained_on: list[Mail], **settings: Any) -> Iterator[Filter]:
    with new_store(trained_on) as store, embedded(store, **settings) as running:
        yield running


@contextmanager
def embedded(store: Path, **settings: Any) -> Iterator[Bayesgate]:
    with asyncio.Runner() as runner:
        running = AsyncExitStack()
        serving = embedded_service(settings_from(store=store, **settings))
        try:
            yield Bayesgate(runner, runner.run(running.enter_async_context(serving)))
        finally:
            runner.run(running.aclose())


class Bogofilter:
    def __init__(self, peer: filters.Bogofilter) -> None:
        self._peer = peer

    def flags(self, deliveries: Addressed) -> list[bool]:
        return [score >= _BOGOFILTER_CUTOFF for score in self._peer.scores([mail for mail, _ in deliveries])]

    def report(self, reports: Addressed) -> None:
        self._peer.teach([mail for mail, _ in reports])


@contextmanager
def bogofilter(trained_on: list[Mail]) -> Iterator[Filter]:
    with filters.bogofilter(trained_on) as peer:
        yield Bogofilter(peer)


def in_turns(mail: Sequence[Mail], size: int = 25) -> Iterator[Sequence[Mail]]:
    """What arrives between two looks at a mailbox."""
    return (mail[start : start + size] for start in range(0, len(mail), size))


def count_flagged(running: Filter, mail: Sequence[Mail], recipient: str | None) -> int:
    return sum(sum(running.flags([(each, recipient) for each in turn])) for turn in in_turns(mail))
