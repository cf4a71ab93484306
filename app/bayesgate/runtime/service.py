"""The service as a door sees it, inside one worker: scores from memory, and all else from the keeper."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, BinaryIO, Final, TypeVar, TypeVarTuple, cast

from bayesgate.admin.correspondents import note_outgoing
from bayesgate.documents import has_documents, with_documents
from bayesgate.errors import BayesgateError
from bayesgate.ledger import intake, revoking
from bayesgate.ledger.intake import Report
from bayesgate.log import as_refusal, log
from bayesgate.mail import Reading, pack, read_message
from bayesgate.mail.reported import originals_of
from bayesgate.model.scorer import strongest_of
from bayesgate.names import folded_name
from bayesgate.runtime.access import TOKENLESS_NOTICE, Access
from bayesgate.runtime.calls import MOST_AT_ONCE, Batcher, KeeperLink, framed
from bayesgate.runtime.capacity import Capacity
from bayesgate.runtime.metrics import exposition
from bayesgate.runtime.node import Node
from bayesgate.runtime.polling import Following
from bayesgate.runtime.shared_model import SharedModelReader
from bayesgate.scoring.state import ScoringState
from bayesgate.scoring.verdict import Door, Explain, Question, Verdict
from bayesgate.senders.envelope import Envelope
from bayesgate.senders.outgoing import Sent, sent_by
from bayesgate.settings import Settings
from bayesgate.store import files
from bayesgate.telemetry.recorder import LOGGED_TOKENS, Recorder
from bayesgate.versions import catalog

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")

# Smaller inputs are read in about a millisecond: less than other callers would notice.
INLINE_BYTES: Final = 256 * 1024
_DOCUMENT_WAIT_SECONDS: Final = 3
_REPORTING: Final[tuple[object, ...]] = (intake.take, revoking.retract)
_MAX_WAITING_CALLS: Final = 1_000
_REPORT_WAIT_SECONDS: Final = 30
_ADMIN_WAIT_SECONDS: Final = 600
_METRICS_WAIT_SECONDS: Final = 5  # Prometheus gives up after 10
_FLUSH_SECONDS: Final = 3


class Service:
    def __init__(self, settings: Settings, access: Access, files: list[int], links: list[KeeperLink]) -> None:
        """`files` hold the shared model, and there is a link for each of `Channels`."""
        self.settings, self.access = settings, access
        self.shared = SharedModelReader(settings.store, files)
        self.following = Following()
        self.recorder = Recorder(settings)
        self.capacity = Capacity(settings, self.recorder.count)
        self._general, self._reporting, self._polls = links
        self._reports = Batcher[Report, dict[str, Any]](lambda sent: self.ask(intake.take, sent))
        self._questions = Batcher[tuple[Any, ...], Verdict | None](self._score_together)
        self._outgoing = Batcher[Sent, None](lambda noted: self.ask(note_outgoing, noted))
        self._threads, self._openers = ThreadPoolExecutor(2), ThreadPoolExecutor(4)

    async def connect(self) -> None:
        await self._general.connect()
        await self._reporting.connect()

    async def answer_polls(self) -> None:
        """The first answer tells the keeper that this worker is ready."""
        await self._polls.connect(self._hand_over)

    async def sized(self, size: int, work: Callable[..., Result], *arguments: Any) -> Result:
        """Run work on an input of `size` bytes: at once if that is small, else off the event loop."""
        if size > INLINE_BYTES:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)
        return work(*arguments)

    async def read(self, raw: bytes) -> Reading:
        reading = await self.sized(len(raw), read_message, raw, self.settings.authserv_id)
        return await self._with_documents(reading, raw)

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
        message: bytes | Reading,
        door: Door,
        envelope: Envelope | None = None,
        threshold: float | None = None,
        explain: Explain = None,
    ) -> Verdict:
        """A message with an envelope is a delivery."""
        verdict = await self._questions.submit((message, door, envelope, threshold, explain))
        return verdict or await self.score(
            await self.read(cast(bytes, message)), door, envelope, threshold, explain
        )

    async def _score_together(self, asked: list[tuple[Any, ...]]) -> list[Verdict | BayesgateError | None]:
        """Messages that arrive together are one batch. A fault costs only its own message the verdict.

        None stands for a message that would hold up the others, and has to be read first.
        """
        try:
            readings = [self._read_if_quick(each[0]) for each in asked]
            questions = [Question(own, *each[1:]) for own, each in zip(readings, asked, strict=True) if own]
            verdicts = iter((await self.score_all(questions))[0])
            return [next(verdicts) if reading else None for reading in readings]
        except Exception as error:
            if len(asked) == 1:
                return [as_refusal(error)]
            return [(await self._score_together([each]))[0] for each in asked]

    def _read_if_quick(self, message: bytes | Reading) -> Reading | None:
        if not isinstance(message, bytes):
            return message
        if len(message) > INLINE_BYTES:
            return None
        reading = read_message(message, self.settings.authserv_id)
        if not reading.attachments:
            return reading
        return None if has_documents(reading) else with_documents(reading, message)

    async def score_all(self, questions: Sequence[Question]) -> tuple[list[Verdict], ScoringState]:
        """The one way to a verdict. All are from one revision."""
        tokenizer, packed = self.shared.latest().tokenizer, [pack(each.reading) for each in questions]
        # Single messages must not queue for a thread behind large ones. Each takes a millisecond at most.
        size = sum(map(len, packed)) if len(packed) > MOST_AT_ONCE else 0
        batch = await self.sized(size, tokenizer.tokenize_all, packed)
        with self.shared as classifier:
            if classifier.tokenizer is not tokenizer:
                batch = classifier.tokenizer.tokenize_all(packed)
            bars = list(map(classifier.bar_for, questions))
            weighed = classifier.scorer.evidence_and_weights_of_all(batch, bars)
        judged = []
        for at, question in enumerate(questions):
            (evidence, weights), envelope = weighed[at], question.envelope
            own = None if weights is None else (batch[at], weights)
            verdict = classifier.judge(question, evidence, own)
            judged.append((question, verdict, own and strongest_of(*own, LOGGED_TOKENS)))
            if envelope and not envelope.trusted:
                verdict["notice"] = "; ".join(filter(None, (verdict.get("notice"), TOKENLESS_NOTICE)))
            elif envelope and envelope.user:
                self._note_outgoing(sent_by(question.reading, envelope, verdict))
        self.recorder.record(classifier.scoring, judged)
        self._hand_over()
        return [verdict for _, verdict, _ in judged], classifier.scoring

    def _note_outgoing(self, noted: Sent | None) -> None:
        if noted and len(self._outgoing.waiting) < _MAX_WAITING_CALLS:
            self._outgoing.submit(noted).add_done_callback(asyncio.Future.exception)  # nobody waits for it

    def _hand_over(self, polled: Following | None = None) -> None:
        """What was noted goes to the keeper in answer to a poll, and earlier while the socket has room."""
        self.following, polls = polled or self.following, self._polls.transport
        if polls and (polled or not (polls.get_write_buffer_size() or polls.is_closing())):
            polls.write(framed(bool(polled), self.recorder.take()))

    async def flush(self) -> None:
        """Hand the keeper all that waits in this worker."""
        if self._outgoing.sender:
            await self._outgoing.sender
        await self.ask(Node.collect)

    async def last_flush(self) -> None:
        """What is not handed over in time is lost, since a hung database must not keep a worker running."""
        with suppress(TimeoutError, BayesgateError):
            await asyncio.wait_for(self.flush(), _FLUSH_SECONDS)

    def unscored(self, door: Door, reason: str) -> None:
        self.recorder.count("unscored", door)
        if reason == "unauthorized":
            self.recorder.count("unauthorized", door)
        log("unscored", door=door, reason=reason)

    async def report(self, sent: Report) -> dict[str, Any]:
        self._shed_if_behind()
        return await self._reports.submit(sent)

    async def retract(self, reading: Reading, reporter: str) -> bool:
        self._shed_if_behind()
        return await self.ask(revoking.retract, reading, folded_name(reporter))

    async def import_table(self, actor: str, upload: Callable[[BinaryIO], Awaitable[object]]) -> object:
        """`upload` writes it to a file, since it may be too large for memory."""
        with files.draft(self.settings.store) as path:
            with files.disk_errors(), path.open("wb") as file:
                await upload(file)
            return await self.ask(catalog.import_table, actor, path, "the uploaded table")

    async def ask(self, operation: Callable[[Node, *Arguments], Result], *arguments: *Arguments) -> Result:
        """Have the keeper run a function of the service."""
        if operation in _REPORTING:
            return cast(Result, await self._reporting.call(operation, arguments, _REPORT_WAIT_SECONDS))
        seconds = _METRICS_WAIT_SECONDS if cast(object, operation) is exposition else _ADMIN_WAIT_SECONDS
        return cast(Result, await self._general.call(operation, arguments, seconds))

    def _shed_if_behind(self) -> None:
        """Only reports are shed, so that a flood of them cannot keep the operator out."""
        if len(self._reports.waiting) + len(self._reporting.waiting) >= _MAX_WAITING_CALLS:
            raise self.capacity.refusal()
