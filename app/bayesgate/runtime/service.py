"""The service as a door sees it, inside one worker: scores from memory, and all else from the keeper."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Concatenate, Final, ParamSpec, TypeVar, cast

from bayesgate.admin.correspondents import note_outgoing
from bayesgate.documents import has_documents, with_documents
from bayesgate.errors import BayesgateError
from bayesgate.labels import Label
from bayesgate.ledger import intake, revoking
from bayesgate.ledger.intake import Report
from bayesgate.ledger.sampling import Picker
from bayesgate.log import as_refusal, log
from bayesgate.mail import Reading, identity, read_message
from bayesgate.mail.reported import originals_of, without_tags
from bayesgate.model.scorer import strongest_of
from bayesgate.names import folded_name
from bayesgate.runtime.access import Access
from bayesgate.runtime.calls import Batcher, KeeperLink
from bayesgate.runtime.capacity import Capacity
from bayesgate.runtime.node import REPORTING, Node
from bayesgate.runtime.polling import Following, Handover
from bayesgate.runtime.shared_model import SharedModelReader
from bayesgate.scoring.classifier import Question
from bayesgate.scoring.state import ScoringState
from bayesgate.scoring.verdict import Explain, Verdict
from bayesgate.senders.envelope import Envelope
from bayesgate.senders.outgoing import Sent, sent_by
from bayesgate.settings import Settings
from bayesgate.telemetry.counters import Door
from bayesgate.telemetry.recorder import LOGGED_TOKENS, Recorder

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Item = TypeVar("Item")

# Smaller inputs are read in about a millisecond: less than other callers would notice.
INLINE_BYTES: Final = 256 * 1024
_DOCUMENT_WAIT_SECONDS: Final = 3
_MAX_WAITING_CALLS: Final = 1_000
_REPORT_WAIT_SECONDS: Final = 30
_ADMIN_WAIT_SECONDS: Final = 600
_BATCH_SLICE: Final = 20


async def in_turns(items: Iterable[Item]) -> AsyncIterator[Item]:
    """The items of a batch, with pauses in which other callers are served."""
    for count, item in enumerate(items, 1):
        yield item
        if count % _BATCH_SLICE == 0:
            await asyncio.sleep(0)


class Service:
    def __init__(
        self, settings: Settings, access: Access, shared: SharedModelReader, link: KeeperLink
    ) -> None:
        self.settings = settings
        self.access = access
        self.shared = shared
        self.following = Following()
        self.recorder = Recorder(settings)
        self.capacity = Capacity(settings.max_buffered_bytes, partial(self.recorder.counters.count, "shed"))
        self.observe = self.recorder.counters.latency
        self._link = link
        self._reports = Batcher[Report, dict[str, Any]](lambda sent: self.ask(intake.take, sent))
        self._questions = Batcher[tuple[Question, Door], Verdict](self._score_together)
        self._picker = Picker(settings)
        self._outgoing = Batcher[Sent, None](lambda noted: self.ask(note_outgoing, noted))
        self._threads = ThreadPoolExecutor(2)
        self._openers = ThreadPoolExecutor(4)

    @property
    def acts_on_mail(self) -> bool:
        return self.shared.latest().scoring.acts_on_mail

    async def sized(self, size: int, work: Callable[..., Result], *arguments: Any) -> Result:
        """Run work on an input of `size` bytes: at once if that is small, else off the event loop."""
        if size > INLINE_BYTES:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)
        return work(*arguments)

    async def read(self, raw: bytes) -> Reading:
        reading = await self.sized(len(raw), read_message, raw, self.settings.authserv_id)
        return await self._with_documents(reading, raw) if reading.attachments else reading

    async def read_reported(self, raw: bytes, is_spam: bool = True) -> Reading:
        """A wrapped or tagged copy is read as its original, or as the first of several."""
        originals = originals_of(raw, self.settings.authserv_id, is_spam=is_spam)
        original, reading = await self.sized(len(raw), originals.__next__)
        return await self._with_documents(reading, original)

    async def _with_documents(self, reading: Reading, raw: bytes) -> Reading:
        """Files are opened on threads of their own, and left unread if those are too far behind."""
        if not has_documents(reading):
            return with_documents(reading, raw)
        opened = asyncio.get_running_loop().run_in_executor(self._openers, with_documents, reading, raw)
        try:
            return await asyncio.wait_for(opened, _DOCUMENT_WAIT_SECONDS)
        except TimeoutError:
            return reading

    async def score(
        self,
        reading: Reading,
        door: Door,
        envelope: Envelope | None = None,
        threshold: float | None = None,
        explain: Explain = None,
    ) -> Verdict:
        """A message with an envelope is a delivery."""
        return await self._questions.submit((Question(reading, envelope, threshold, explain), door))

    async def _score_together(self, asked: list[tuple[Question, Door]]) -> Sequence[Verdict | BayesgateError]:
        """Messages that arrive together are one batch. A fault costs only its own message the verdict."""
        try:
            return (await self.score_all(*zip(*asked, strict=True)))[0]
        except Exception as error:
            if len(asked) == 1:
                return [as_refusal(error)]
            return [(await self._score_together([each]))[0] for each in asked]

    async def score_all(
        self, questions: Sequence[Question], doors: Iterable[Door]
    ) -> tuple[list[Verdict], ScoringState]:
        """The one way to a verdict. All are from one revision, and others are served while tokens are made.

        All messages take one step before the next, since the code of one step fits the processor's caches.
        """
        tokenizer = self.shared.latest().tokenizer
        tokens = [tokenizer.tokenize(question.reading) async for question in in_turns(questions)]
        with self.shared as classifier:
            if classifier.tokenizer is not tokenizer:
                tokens = [classifier.tokenizer.tokenize(question.reading) for question in questions]
            weighed = list(map(classifier.weigh, questions, tokens))
        verdicts = list(map(classifier.conclude, questions, tokens, weighed))
        strongest = [
            None if weights is None else strongest_of(each, weights, LOGGED_TOKENS)
            for each, (_, weights) in zip(tokens, weighed, strict=True)
        ]
        identities = [
            identity(without_tags(reading)) if envelope or not reading.message_id else b""
            for reading, envelope, _, _ in questions
        ]
        enclose = partial(self._picker.enclosure, classifier.scoring)
        enclosures = list(map(enclose, questions, verdicts, identities))
        for noted in zip(questions, verdicts, doors, identities, strongest, enclosures, strict=False):
            self.recorder.record(*noted)
        for (reading, envelope, _, _), verdict in zip(questions, verdicts, strict=True):
            if envelope and envelope.user and envelope.trusted:
                self._note_outgoing(verdict, reading, envelope)
        self._link.hand_over_early(self._handover)
        return verdicts, classifier.scoring

    def _note_outgoing(self, verdict: Verdict, reading: Reading, envelope: Envelope) -> None:
        noted = sent_by(reading, envelope, verdict)
        if noted and len(self._outgoing.waiting) < _MAX_WAITING_CALLS:
            self._outgoing.post(noted)

    async def flush(self) -> None:
        """Hand the keeper all that waits in this worker. Call it before stopping."""
        await self._outgoing.flush()
        await self.ask(Node.collect)

    def answer_poll(self, following: Following) -> Handover:
        self.following = following
        return self._handover()

    def _handover(self) -> Handover:
        return self.recorder.counters.take(), self.recorder.take_records()

    def unscored(self, door: Door, reason: str) -> None:
        self.recorder.counters.count("unscored", door)
        if reason == "unauthorized":
            self.recorder.counters.count("unauthorized", door)
        log("unscored", door=door, reason=reason)

    async def report(
        self,
        reading: Reading,
        label: Label,
        reporter: str,
        trusted: bool = False,
        decay: float | None = None,
        request_id: str | None = None,
    ) -> dict[str, Any]:
        sent = Report(reading, label, reporter, decay, trusted, request_id)
        self._shed_if_behind()
        return await self._reports.submit(sent)

    async def retract(self, reading: Reading, reporter: str) -> bool:
        self._shed_if_behind()
        return await self.ask(revoking.retract, reading, folded_name(reporter))

    async def totals(self) -> dict[str, Any]:
        return await self.ask(Node.totals)

    async def ask(
        self,
        operation: Callable[Concatenate[Node, Arguments], Result],
        *arguments: Arguments.args,
        **options: Arguments.kwargs,
    ) -> Result:
        """Have the keeper run a function of the service."""
        timeout = _REPORT_WAIT_SECONDS if operation in REPORTING else _ADMIN_WAIT_SECONDS
        return cast(Result, await self._link.call((operation, arguments, options), timeout))

    def _shed_if_behind(self) -> None:
        """Only reports are shed, so that a flood of them cannot keep the operator out."""
        if len(self._reports.waiting) + len(self._link.waiting) >= _MAX_WAITING_CALLS:
            raise self.capacity.refusal()
