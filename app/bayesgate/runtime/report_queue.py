"""A worker's reports on their way to the keeper. Those that come during one call share the next."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Final

from bayesgate.errors import BayesgateError
from bayesgate.ledger.intake import Receipt, Report

Answers = Sequence[Receipt | BayesgateError]

# Some tens of milliseconds, for which other changes have to wait.
_MOST_AT_ONCE: Final = 100


class ReportQueue:
    def __init__(self, send: Callable[[list[Report]], Awaitable[Answers]]) -> None:
        self._send = send
        self._sender: asyncio.Task[None] | None = None
        self.waiting: list[tuple[Report, asyncio.Future[Receipt | BayesgateError]]] = []

    async def submit(self, report: Report) -> Receipt:
        answered = asyncio.get_running_loop().create_future()
        self.waiting.append((report, answered))
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_all())
        answer: Receipt | BayesgateError = await answered
        if isinstance(answer, BayesgateError):
            raise answer
        return answer

    async def _send_all(self) -> None:
        while self.waiting:
            try:
                answers = await self._send([report for report, _ in self.waiting[:_MOST_AT_ONCE]])
            except BayesgateError as refusal:
                # The rest would only wait for the same failure in turn.
                answers = [refusal] * len(self.waiting)
            for (_, answered), answer in zip(self.waiting, answers, strict=False):
                if not answered.done():
                    answered.set_result(answer)
            del self.waiting[: len(answers)]
