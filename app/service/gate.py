"""The service as a door sees it, inside one worker: scores from memory, and all else from the keeper."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Concatenate, Final, NamedTuple, ParamSpec, TypeVar, cast

from app.log import log
from app.mail import Reading, read_message
from app.service import feedback, intake, node
from app.service.access import Access
from app.service.board import BoardReader
from app.service.capacity import Capacity
from app.service.counters import Door
from app.service.intake import Report
from app.service.judge import Explain, Judge, Label, Standing, Verdict
from app.service.link import Link
from app.service.node import Node
from app.service.report_queue import ReportQueue
from app.service.site import Policy
from app.settings import Settings
from app.tokens import Tokens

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
    threshold: float | None = None
    explain: Explain = None


class Gate:
    def __init__(self, settings: Settings, access: Access, board: BoardReader, link: Link) -> None:
        self.settings = settings
        self.access = access
        self.board = board
        self.capacity = Capacity(settings.max_buffered_bytes, board.counters.shed)
        self.observe = board.counters.latency
        self._link = link
        self._reports = ReportQueue(lambda sent: self.ask(intake.take, sent))
        self._aside = ThreadPoolExecutor(2)

    @property
    def policy(self) -> Policy:
        return self.board.latest().standing.policy

    async def aside(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Run slow work off the event loop."""
        return await asyncio.get_running_loop().run_in_executor(self._aside, work, *arguments)

    async def sized(self, size: int, work: Callable[..., Result], *arguments: Any) -> Result:
        """Run work on an input of `size` bytes: at once if that is small, else aside."""
        return work(*arguments) if size <= INLINE_BYTES else await self.aside(work, *arguments)

    async def read(self, raw: bytes) -> Reading:
        return await self.sized(len(raw), read_message, raw)

    def judge(
        self,
        reading: Reading,
        door: Door,
        queue_id: str = "",
        threshold: float | None = None,
        explain: Explain = None,
    ) -> Verdict:
        board = self.board
        tokenizer = board.tokenizer
        tokens = tokenizer.tokenize(reading)
        with board as judge:
            if judge.tokenizer is not tokenizer:
                tokens = judge.tokenizer.tokenize(reading)
            verdict = judge.verdict(tokens, threshold, explain)
        self._count(judge, verdict, reading, door, queue_id)
        return verdict

    async def judge_all(self, questions: Sequence[Question]) -> tuple[list[Verdict], Standing]:
        """All from one revision. Other callers are served while the tokens are made."""
        tokenizer = self.board.latest().tokenizer
        tokens: list[Tokens] = []
        for question in questions:
            tokens.append(tokenizer.tokenize(question.reading))
            if len(tokens) % _BATCH_SLICE == 0:
                await asyncio.sleep(0)
        with self.board as judge:
            if judge.tokenizer is not tokenizer:
                tokens = [judge.tokenizer.tokenize(question.reading) for question in questions]
            verdicts = [
                judge.verdict(t, q.threshold, q.explain) for t, q in zip(tokens, questions, strict=True)
            ]
        for verdict, question in zip(verdicts, questions, strict=True):
            self._count(judge, verdict, question.reading, "http", "")
        return verdicts, judge.standing

    def unscored(self, door: Door, reason: str) -> None:
        self.board.counters.unscored(door)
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
        sent = Report(reading, label, feedback.reporter_name(reporter), decay, trusted, request_id)
        self._shed_if_behind()
        return await self._reports.submit(sent)

    async def retract(self, reading: Reading, reporter: str) -> bool:
        self._shed_if_behind()
        return await self.ask(feedback.retract, reading, feedback.reporter_name(reporter))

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
        return cast(Result, await self._link.call((operation, arguments, options), timeout))

    def _shed_if_behind(self) -> None:
        """Only reports are shed, so that a flood of them cannot keep the operator out."""
        if len(self._reports.waiting) + len(self._link.waiting) >= _MAX_WAITING_CALLS:
            raise self.capacity.refusal()

    def _count(self, judge: Judge, verdict: Verdict, reading: Reading, door: Door, queue_id: str) -> None:
        deserved, probability = judge.deserved_action(verdict), verdict["spam_probability"]
        self.board.counters.verdict(door, verdict["action"], deserved, probability)
        # A gateway is told "ham" whatever the score, so the log is the only trace of the verdict.
        if deserved != verdict["action"] or (door != "http" and "notice" in verdict):
            log(
                "would_be_verdict",
                door=door,
                label=verdict["label"],
                would_be=deserved,
                spam_probability=probability,
                model_version=verdict["model_version"],
                queue_id=queue_id[:100],
                message_id=reading.message_id.decode(),
            )
