"""Tell the keeper of the mail that users send through a worker. A verdict never waits for it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, Final

from bayesgate.admin.correspondents import note_outgoing
from bayesgate.errors import BayesgateError
from bayesgate.mail import Reading
from bayesgate.names import folded_name
from bayesgate.scoring.verdict import Verdict
from bayesgate.senders.correspondents import Sent, sent_by
from bayesgate.senders.envelope import Envelope
from bayesgate.telemetry.outgoing_spam import SentSpam

_MOST_WAITING: Final = 1_000
# Good mail is seldom so far past the threshold, even where that is low.
_SURELY_SPAM: Final = 0.99


class Outgoing:
    """`ask(function, *arguments)` has the keeper run `function(keeper, *arguments)`."""

    def __init__(self, ask: Callable[..., Awaitable[Any]]) -> None:
        self._ask = ask
        self._waiting: list[Sent | SentSpam] = []
        self._sender: asyncio.Task[None] | None = None

    def offer(self, verdict: Verdict, reading: Reading, envelope: Envelope) -> None:
        noted: Sent | SentSpam | None = None
        if verdict["label"] == "ham":
            noted = sent_by(reading, envelope)
        elif verdict["enforcing"] and verdict["spam_probability"] >= _SURELY_SPAM:
            noted = SentSpam(folded_name(envelope.user), len(envelope.recipients))
        if noted and len(self._waiting) < _MOST_WAITING:
            self._waiting.append(noted)
            if self._sender is None or self._sender.done():
                self._sender = asyncio.create_task(self._send())

    async def flush(self) -> None:
        if self._sender:
            await self._sender

    async def _send(self) -> None:
        while waiting := self._waiting:
            self._waiting = []
            with suppress(BayesgateError):  # people write to each other again
                await self._ask(note_outgoing, waiting)
