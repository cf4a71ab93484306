"""Count each verdict that a worker gives, and note it for the delivery log.

This is on every message's path, so whatever can wait is left to the keeper: see `records.row_of`.
"""

from time import time
from typing import Final

from orjson import dumps

from bayesgate.log import log
from bayesgate.mail import Reading, identity
from bayesgate.mail.reported import without_tags
from bayesgate.scoring.classifier import Classifier
from bayesgate.scoring.envelope import Envelope
from bayesgate.scoring.verdict import Verdict
from bayesgate.settings import Settings
from bayesgate.telemetry.counters import Counters, Door
from bayesgate.telemetry.records import checksum_of, name_of
from bayesgate.telemetry.spool import Spool
from bayesgate.tokens import Tokens

_STRONGEST_TOKENS: Final = 8
_HEADER_BYTES: Final = 320


class Recorder:
    def __init__(self, settings: Settings, counters: Counters, spool: Spool) -> None:
        self._is_logging = settings.delivery_log
        self._counters = counters
        self._put = spool.put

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
        # A report is read without the tags that a gateway puts into the subject.
        untagged, flagged = without_tags(reading), would_be != "accept"
        name = name_of(untagged) if reading.message_id else identity(untagged)
        facts = (checksum_of(reading.text), verdict["model_version"], verdict["log_odds"], flagged)
        if envelope is None or not self._is_logging:
            is_noted = self._put((time(), name, dumps(facts)))
        else:
            evidence = classifier.scorer.strongest(tokens, _STRONGEST_TOKENS) if flagged else ()
            decision = (
                verdict["threshold"],
                verdict.get("reason"),
                verdict.get("rule"),
                verdict["revision"],
                door,
                evidence,
            )
            headers = (
                reading.message_id[:_HEADER_BYTES],
                reading.address[:_HEADER_BYTES],
                reading.subject[:_HEADER_BYTES],
                reading.sender[:_HEADER_BYTES],
                reading.authentication,
            )
            is_noted = self._put(
                (
                    time(),
                    name,
                    dumps(facts + decision),
                    action,
                    would_be,
                    b"\0".join(headers),
                    () if envelope.user else envelope.recipients,  # whom a user writes to is kept only hashed
                    envelope.sender,
                    envelope.client,
                    envelope.queue_id,
                    envelope.user,
                )
            )
        if not is_noted:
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
                message_id=reading.message_id.decode(),
            )
