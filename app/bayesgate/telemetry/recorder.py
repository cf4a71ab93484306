"""Count each verdict that a worker gives, note it for the delivery log, and pick the samples.

This is on every message's path, so whatever can wait is left to the keeper: see `records.row_of`.
"""

import marshal
from collections.abc import Mapping, Sequence
from typing import Any, Final

from bayesgate.clock import DAY, RateLimit, now
from bayesgate.log import log
from bayesgate.mail import Reading, identity
from bayesgate.mail.reported import without_tags
from bayesgate.model.scorer import Strongest
from bayesgate.scoring.state import ScoringState
from bayesgate.scoring.verdict import Question, Verdict, is_flagged
from bayesgate.senders.envelope import Envelope
from bayesgate.settings import Settings
from bayesgate.telemetry.counters import Counters
from bayesgate.telemetry.records import checksum_of

LOGGED_TOKENS: Final = 8

# Some 50,000 plain records, or 2,000 with a message's keys: more than a worker scores between two polls.
_MOST_BYTES_WAITING: Final = 16 << 20
_CLEARLY_GOOD: Final = 0.02


class Recorder:
    def __init__(self, settings: Settings) -> None:
        self.counters = Counters()
        self._is_logging, self._daily_cap = settings.delivery_log, settings.self_learning_daily_cap
        self._records: list[bytes] = []
        self._bytes_waiting = 0
        # Keeping its keys costs as much as scoring a message, so in a flood it is done for only some.
        self._doubtful = RateLimit(a_second=100, at_once=2_000)
        # A flood that needs no token must not push a gateway's deliveries out of the log. So once there is a
        # gateway, other records may take a quarter of it at once, and another while records are kept.
        quarter = settings.delivery_log_records / 4 / settings.workers
        self._untrusted = RateLimit(quarter / (settings.delivery_log_days * DAY), quarter - 1)
        self._has_gateway = False

    def record(
        self,
        scoring: ScoringState,
        questions: Sequence[Question],
        verdicts: Sequence[Verdict],
        strongest: Mapping[int, Strongest],
    ) -> None:
        """`strongest` is by the place of a question, and is kept for a flagged delivery."""
        day = scoring.sampling.at(at := now())
        keeps_keys = self._is_logging and scoring.policy.self_learning
        for place, (question, verdict) in enumerate(zip(questions, verdicts, strict=True)):
            if not self._count(question, verdict):
                continue
            reading, _, envelope, _, _ = question
            if envelope and envelope.trusted:
                self._has_gateway = True
            elif self._has_gateway and not self._untrusted.admits():
                self.counters.count("unlogged")
                continue
            key = identity(reading := without_tags(reading)) if envelope or not reading.message_id else b""
            enclosure = None
            if envelope and not (envelope.user or envelope.mailbox):
                is_picked = envelope.trusted and day.picks(key, self._daily_cap)
                is_doubtful = verdict["spam_probability"] >= _CLEARLY_GOOD or "reason" in verdict
                is_doubtful = is_doubtful and keeps_keys and self._doubtful.admits()
                # Records and samples come first.
                if is_picked or (is_doubtful and self._bytes_waiting <= _MOST_BYTES_WAITING / 2):
                    enclosure = _enclosure(key, reading, envelope, verdict, is_picked, is_doubtful)
            name = reading.subject if reading.message_id else key
            self._keep((self._noted(at, name, question, verdict, strongest.get(place)), enclosure))

    def take_records(self) -> list[bytes]:
        taken, self._records, self._bytes_waiting = self._records, [], 0
        return taken

    def _count(self, question: Question, verdict: Verdict) -> bool:
        """Gives whether it is to be recorded."""
        reading, door, envelope, _, explain = question
        if envelope is None and explain is not None:
            return False  # somebody's question about a text, not mail
        if envelope and envelope.mailbox:
            return self._is_logging  # it was counted at the milter
        self.counters.verdict(door, verdict)
        if envelope and not envelope.trusted:
            self.counters.count("tokenless")
        # A gateway is told "ham" whatever the score, so its own log shows nothing of the verdict.
        if "would_be" in verdict and (verdict["would_be"] != verdict["action"] or door != "http"):
            log(
                "would_be_verdict",
                door=door,
                label=verdict["label"],
                would_be=verdict["would_be"],
                spam_probability=verdict["spam_probability"],
                model_version=verdict["model_version"],
                queue_id=envelope.queue_id[:100] if envelope else "",
                message_id=reading.message_id.decode(),
            )
        return True

    def _noted(
        self, at: float, name: bytes, question: Question, verdict: Verdict, strongest: Strongest | None
    ) -> tuple[Any, ...]:
        """What `records.row_of` takes. `name` is the subject, or without a Message-ID the identity."""
        reading, door, envelope, _, _ = question
        would_be = verdict.get("would_be", action := verdict["action"])
        flagged = would_be != "accept"
        facts = checksum_of(reading.text), verdict["model_version"], verdict["log_odds"], flagged
        if envelope is None or not self._is_logging:
            return at, reading.message_id, reading.address, name, facts
        if strongest and not (flagged or any(map(is_flagged, verdict.get("recipients", ())))):
            strongest = None
        decision = verdict["threshold"], verdict.get("reason"), verdict.get("rule"), verdict["revision"], door
        why = strongest, verdict.get("history_log_odds", 0.0), verdict.get("recipients")
        headers = reading.subject, reading.sender, reading.authentication, reading.list_id
        names = reading.message_id, reading.address, name
        return at, *names, facts, decision, *why, action, would_be, *headers, *envelope

    def _keep(self, noted: tuple[Any, ...]) -> None:
        """It holds only Python's built-in types."""
        record = marshal.dumps(noted, 2)  # later versions spend time looking for repeated objects
        if self._bytes_waiting + len(record) > _MOST_BYTES_WAITING:
            self.counters.count("unlogged")
        else:
            self._records.append(record)
            self._bytes_waiting += len(record)


def _enclosure(
    key: bytes, reading: Reading, envelope: Envelope, verdict: Verdict, is_picked: bool, is_doubtful: bool
) -> tuple[Any, ...]:
    """For the keeper, which keeps only the keys. If a rule decided it, its score is no guide to learn by."""
    reasons = {verdict.get("reason"), *(each["reason"] for each in verdict.get("recipients", ()))}
    may_teach = reasons.isdisjoint(("allow_rule", "block_rule", "gtube"))
    return key, tuple(reading), is_picked, may_teach, is_doubtful, envelope.recipients[:2]
