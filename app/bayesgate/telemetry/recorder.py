"""Note each verdict that a worker gives."""

from collections.abc import Awaitable, Callable
from typing import Any

from bayesgate.log import log
from bayesgate.mail import Reading
from bayesgate.scoring.classifier import Classifier
from bayesgate.scoring.envelope import Envelope
from bayesgate.scoring.verdict import Verdict
from bayesgate.settings import Settings
from bayesgate.telemetry.counters import Counters, Door
from bayesgate.tokens import Tokens


class Recorder:
    """`ask(function, *arguments)` has the keeper run `function(keeper, *arguments)`."""

    def __init__(self, settings: Settings, counters: Counters, ask: Callable[..., Awaitable[Any]]) -> None:
        self._counters = counters

    def record(
        self,
        classifier: Classifier,
        verdict: Verdict,
        reading: Reading,
        tokens: Tokens,
        door: Door,
        envelope: Envelope | None,
    ) -> None:
        """Called while the model stands still, so it may ask `classifier` for evidence."""
        would_be, probability = verdict.get("would_be", verdict["action"]), verdict["spam_probability"]
        self._counters.verdict(door, verdict["action"], would_be, probability)
        # A gateway is told "ham" whatever the score, so the log is the only trace of the verdict.
        if would_be != verdict["action"] or (door != "http" and "notice" in verdict):
            log(
                "would_be_verdict",
                door=door,
                label=verdict["label"],
                would_be=would_be,
                spam_probability=probability,
                model_version=verdict["model_version"],
                queue_id=envelope.queue_id[:100] if envelope else "",
                message_id=reading.message_id.decode(),
            )

    async def flush(self) -> None:
        """Hand over all that is still waiting."""
