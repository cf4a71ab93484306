"""Pick out of a worker's deliveries what the keeper is to learn. A verdict never waits for it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, Final

from bayesgate.clock import DAY
from bayesgate.errors import BayesgateError
from bayesgate.ledger.sampling import Sample, learn_samples
from bayesgate.mail import Reading
from bayesgate.names import folded_name, names_of
from bayesgate.scoring.classifier import Classifier
from bayesgate.scoring.verdict import Verdict
from bayesgate.senders.envelope import Envelope

# In log odds under the trained prior.
_SURELY_HAM: Final = -2.0
_SURELY_SPAM: Final = 7.0
# Each time that this many more of a class were picked in a day, only half as many are.
_HALVED_EVERY: Final = 500
_WAIT_SECONDS: Final = 0.1
# Learning costs as much as scoring several messages, so a worker that has no time to spare samples less.
_BUSY_SHARE: Final = 0.7
_PAUSE_WHEN_BUSY_SECONDS: Final = 1.0
_MOST_SAMPLES_WAITING: Final = 50
_ENOUGH_TO_TELL: Final = 100


class Sampler:
    """`ask(function, *arguments)` has the keeper run `function(keeper, *arguments)`."""

    def __init__(self, ask: Callable[..., Awaitable[Any]]) -> None:
        self._ask = ask
        self._samples: list[Sample] = []
        self._sender: asyncio.Task[None] | None = None
        self._sending = asyncio.Lock()
        self._day_ends = 0.0
        self._passed, self._picked = [0, 0], [0, 0]
        self._logins: set[str] = set()  # of the first two recipients
        self._addressed = 0

    def has_neighbours(self, reporter: str) -> bool | None:
        """Whether others than the reporter get mail here. None if too little was delivered to tell."""
        if self._logins - {names_of(folded_name(reporter))[-1]}:
            return True
        return False if self._addressed >= _ENOUGH_TO_TELL else None

    def offer(self, classifier: Classifier, verdict: Verdict, reading: Reading, envelope: Envelope) -> None:
        policy = classifier.scoring.policy
        if len(self._logins) < 2 and envelope.recipients:
            self._addressed += 1
            self._logins.update(names_of(folded_name(each))[-1] for each in envelope.recipients[:2])
        # A model that does not know the site yet would only harden its mistakes.
        if "reason" in verdict or not (policy.self_learning and policy.learning and verdict["enforcing"]):
            return
        log_odds = verdict["log_odds"] - verdict.get("history_log_odds", 0.0) - classifier.prior_shift
        is_spam = verdict["label"] == "spam"
        if log_odds > _SURELY_SPAM if is_spam else log_odds < _SURELY_HAM:
            self._passed[is_spam] += 1
            if len(self._samples) < _MOST_SAMPLES_WAITING and (stands_for := self._pick(is_spam)):
                self._samples.append(Sample(reading, is_spam, stands_for))
                self._send_soon()

    async def flush(self) -> None:
        async with self._sending:
            samples, self._samples = self._samples, []
            with suppress(BayesgateError):  # there will be other mail to learn from
                if samples:
                    await self._ask(learn_samples, samples)

    def _pick(self, is_spam: bool) -> int:
        """How many deliveries this one is to stand for, or 0 if it is passed over."""
        if (passed := self._passed[is_spam]) < 1 << self._picked[is_spam] // _HALVED_EVERY:
            return 0
        if (moment := time.monotonic()) > self._day_ends:
            self._day_ends, self._picked = moment + DAY, [0, 0]
        self._passed[is_spam] = 0
        self._picked[is_spam] += 1
        return passed

    def _send_soon(self) -> None:
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send())

    async def _send(self) -> None:
        while self._samples:
            began, worked = time.monotonic(), time.thread_time()
            await asyncio.sleep(_WAIT_SECONDS)
            await self.flush()
            if time.thread_time() - worked > _BUSY_SHARE * (time.monotonic() - began):
                await asyncio.sleep(_PAUSE_WHEN_BUSY_SECONDS)
