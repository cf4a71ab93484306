"""Count each verdict that a worker gives, and note it for the delivery log.

This is on every message's path, so whatever can wait is left to the keeper: see `records.row_of`.
"""

from time import time
from typing import Any, Final
from zlib import crc32

from bayesgate.log import log
from bayesgate.mail import Reading, identity
from bayesgate.scoring.classifier import Classifier
from bayesgate.scoring.envelope import Envelope
from bayesgate.scoring.verdict import Verdict
from bayesgate.settings import Settings
from bayesgate.telemetry.counters import Counters, Door
from bayesgate.telemetry.records import name_of
from bayesgate.telemetry.spool import Spool
from bayesgate.tokens import Tokens

_STRONGEST_TOKENS: Final = 8
_HEADER_BYTES: Final = 320


class Recorder:
    def __init__(self, settings: Settings, counters: Counters, spool: Any) -> None:
        self._is_logging = settings.delivery_log
        self._counters = counters
        self._put = spool.put if isinstance(spool, Spool) else bool

    def record(
        self,
        classifier: Classifier,
        verdict: Verdict,
        reading: Reading,
        tokens: Tokens,
        door: Door,
        envelope: Envelope | None,
    ) -> None:
        """Call it while the model stands still, since it asks `classifier` for evidence."""
        if envelope is None and "evidence" in verdict:
            return  # somebody's question about a text, not mail
        action = verdict["action"]
        would_be = verdict.get("would_be", action)
        self._counters.verdict(door, action, would_be, verdict["spam_probability"])
        message_id, flagged = reading.message_id, would_be != "accept"
        delivery = None
        if envelope is not None and self._is_logging:
            headers = (
                message_id[:_HEADER_BYTES],
                reading.address[:_HEADER_BYTES],
                reading.authentication,
                reading.sender[:_HEADER_BYTES],
                reading.subject[:_HEADER_BYTES],
            )
            delivery = (
                action,
                would_be,
                (verdict["threshold"], verdict.get("reason"), verdict.get("rule"), verdict["revision"], door),
                classifier.scorer.strongest(tokens, _STRONGEST_TOKENS) if flagged else (),
                b"\0".join(headers),
                # Whom a user writes to is kept only as hashes.
                () if envelope.user else envelope.recipients,
                (envelope.sender, envelope.client, envelope.queue_id, envelope.user),
            )
        name = name_of(message_id, reading.address, reading.subject) if message_id else identity(reading)
        given = (crc32(reading.text), verdict["model_version"], verdict["log_odds"], flagged)
        if not self._put((time(), name, given, delivery)):
            self._counters.unlogged()
        # A gateway is told "ham" whatever the score, so its own log shows nothing of the verdict.
        if would_be != action or (door != "http" and "notice" in verdict):
            log(
                "would_be_verdict",
                door=door,
                label=verdict["label"],
                would_be=would_be,
                spam_probability=verdict["spam_probability"],
                model_version=verdict["model_version"],
                queue_id=envelope.queue_id[:100] if envelope else "",
                message_id=message_id.decode(),
            )

    async def flush(self) -> None:
        """Nothing waits in a worker."""
