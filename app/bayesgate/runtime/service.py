"""The service as a door sees it, inside one worker: scores from memory, and all else from the keeper."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Concatenate, Final, NamedTuple, ParamSpec, TypeVar, cast

from bayesgate.admin import reports
from bayesgate.labels import Label
from bayesgate.ledger import intake
from bayesgate.ledger.intake import Report
from bayesgate.log import log
from bayesgate.mail import Reading, read_message
from bayesgate.mail.reported import read_reported
from bayesgate.model.scorer import Strongest
from bayesgate.names import folded_name
from bayesgate.runtime import node
from bayesgate.runtime.access import Access
from bayesgate.runtime.capacity import Capacity
from bayesgate.runtime.node import Node
from bayesgate.runtime.report_queue import ReportQueue
from bayesgate.runtime.rpc import RpcClient
from bayesgate.runtime.sampler import Sampler
from bayesgate.runtime.shared_model import SharedModelReader
from bayesgate.runtime.stages import Stages
from bayesgate.scoring.classifier import Classifier
from bayesgate.scoring.state import ScoringState
from bayesgate.scoring.verdict import Explain, Verdict, is_flagged
from bayesgate.senders.envelope import Envelope
from bayesgate.settings import Settings
from bayesgate.telemetry.counters import Door
from bayesgate.telemetry.recorder import LOGGED_TOKENS, Recorder
from bayesgate.tokens import Tokens

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Smaller inputs are read in about a millisecond: less than other callers would notice.
INLINE_BYTES: Final = 256 * 1024
_MAX_WAITING_CALLS: Final = 1_000
_REPORT_WAIT_SECONDS: Final = 30
_ADMIN_WAIT_SECONDS: Final = 600
_BATCH_SLICE: Final = 20


class Question(NamedTuple):
    reading: Reading
    envelope: Envelope | None = None
    threshold: float | None = None
    explain: Explain = None


class Service:
    def __init__(
        self, settings: Settings, access: Access, shared: SharedModelReader, link: RpcClient
    ) -> None:
        self.settings = settings
        self.access = access
        self.shared = shared
        self.capacity = Capacity(settings.max_buffered_bytes, shared.counters.shed)
        self.observe = shared.counters.latency
        self._rpc = link
        self._reports = ReportQueue(lambda sent: self.ask(intake.take, sent))
        self.recorder = Recorder(settings, shared.counters, shared.spool)
        self.stages = Stages()
        self._sampler = Sampler(self.ask)
        self._aside = ThreadPoolExecutor(2)

    @property
    def acts_on_mail(self) -> bool:
        scoring = self.shared.latest().scoring
        return not (scoring.shortfall or scoring.policy.shadow)

    async def aside(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Run slow work off the event loop."""
        return await asyncio.get_running_loop().run_in_executor(self._aside, work, *arguments)

    async def sized(self, size: int, work: Callable[..., Result], *arguments: Any) -> Result:
        """Run work on an input of `size` bytes: at once if that is small, else aside."""
        if size > INLINE_BYTES:
            return await self.aside(work, *arguments)
        await self.stages.next
        return work(*arguments)

    def read_now(self, raw: bytes) -> Reading:
        return read_message(raw, self.settings.authserv_id)

    def read_reported_now(self, raw: bytes, is_spam: bool = True) -> Reading:
        """A wrapped or tagged copy is read as its original."""
        return read_reported(raw, self.settings.authserv_id, is_spam=is_spam)

    def read(self, raw: bytes) -> Awaitable[Reading]:
        return self.sized(len(raw), self.read_now, raw)

    async def read_reported(self, raw: bytes, is_spam: bool = True) -> Reading:
        return await self.sized(len(raw), self.read_reported_now, raw, is_spam)

    async def score(
        self,
        reading: Reading,
        door: Door,
        envelope: Envelope | None = None,
        threshold: float | None = None,
        explain: Explain = None,
    ) -> Verdict:
        """Every door's one way to a verdict. A message with an envelope is a delivery."""
        if explain is not None:
            verdicts, _ = await self.classify_all([Question(reading, envelope, threshold, explain)], door)
            return verdicts[0]
        await self.stages.next
        classifier, evidence, strongest = self._weigh(reading, None if envelope else math.inf)
        await self.stages.next
        if classifier is not self.shared.classifier:  # its look-ups have changed too
            classifier, evidence, strongest = self._weigh(reading, -math.inf)
        verdict = classifier.judge(reading, evidence, envelope, threshold)
        await self.stages.next
        if envelope and strongest is None and is_flagged(verdict):  # by a rule, say
            *_, strongest = self._weigh(reading, -math.inf)
        self._note(classifier, verdict, reading, strongest, door, envelope)
        await self.stages.next
        self.recorder.hand_over()
        return verdict

    async def classify_all(
        self, questions: Sequence[Question], door: Door = "http"
    ) -> tuple[list[Verdict], ScoringState]:
        """All from one revision. Other callers are served while the tokens are made."""
        tokenizer = self.shared.latest().tokenizer
        tokens: list[Tokens] = []
        for question in questions:
            tokens.append(tokenizer.tokenize(question.reading))
            if len(tokens) % _BATCH_SLICE == 0:
                await asyncio.sleep(0)
        verdicts = []
        with self.shared as classifier:
            if classifier.tokenizer is not tokenizer:
                tokens = [classifier.tokenizer.tokenize(question.reading) for question in questions]
            for each, (reading, envelope, threshold, explain) in zip(tokens, questions, strict=True):
                verdicts.append(verdict := classifier.classify(reading, each, envelope, threshold, explain))
                strongest = None
                if envelope and is_flagged(verdict):
                    _, strongest = classifier.scorer.evidence_and_strongest(each, LOGGED_TOKENS, -math.inf)
                self._note(classifier, verdict, reading, strongest, door, envelope)
        self.recorder.hand_over()
        return verdicts, classifier.scoring

    def _weigh(self, reading: Reading, above: float | None) -> tuple[Classifier, float, Strongest | None]:
        """The strongest tokens come with evidence `above` this, or for None with any that would flag."""
        tokenizer = self.shared.tokenizer
        tokens = tokenizer.tokenize_in_place(reading)
        with self.shared as classifier:
            if classifier.tokenizer is not tokenizer:
                tokens = classifier.tokenizer.tokenize_in_place(reading)
            above = classifier.flagging_evidence if above is None else above
            return classifier, *classifier.scorer.evidence_and_strongest(tokens, LOGGED_TOKENS, above)

    def _note(
        self,
        classifier: Classifier,
        verdict: Verdict,
        reading: Reading,
        strongest: Strongest | None,
        door: Door,
        envelope: Envelope | None,
    ) -> None:
        self.recorder.record(verdict, reading, strongest, door, envelope)
        if envelope:
            self._sampler.offer(classifier, verdict, reading, envelope)

    async def flush(self) -> None:
        """Hand the keeper all that waits in this worker. Call it before stopping."""
        await self._sampler.flush()

    def unscored(self, door: Door, reason: str) -> None:
        self.shared.counters.unscored(door, reason)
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
        sent = Report(
            reading, label, reporter, decay, trusted, request_id, self._sampler.has_neighbours(reporter)
        )
        self._shed_if_behind()
        return await self._reports.submit(sent)

    async def retract(self, reading: Reading, reporter: str) -> bool:
        self._shed_if_behind()
        return await self.ask(reports.retract, reading, folded_name(reporter))

    async def totals(self) -> dict[str, Any]:
        return await self.ask(node.totals)

    async def ask(
        self,
        operation: Callable[Concatenate[Node, Arguments], Result],
        *arguments: Arguments.args,
        **options: Arguments.kwargs,
    ) -> Result:
        """Have the keeper run a function of the service."""
        timeout = _REPORT_WAIT_SECONDS if operation in node.REPORTING else _ADMIN_WAIT_SECONDS
        return cast(Result, await self._rpc.call((operation, arguments, options), timeout))

    def _shed_if_behind(self) -> None:
        """Only reports are shed, so that a flood of them cannot keep the operator out."""
        if len(self._reports.waiting) + len(self._rpc.waiting) >= _MAX_WAITING_CALLS:
            raise self.capacity.refusal()
