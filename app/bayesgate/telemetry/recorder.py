"""Count each verdict that a worker gives, note it for the delivery log, and pick the samples.

This is on every message's path, so whatever can wait is left to the keeper: see `records.row_of`.
"""

import marshal
from bisect import bisect_left, bisect_right
from collections import defaultdict
from typing import Any, Final

from bayesgate.clock import DAY, RateLimit, now
from bayesgate.log import log
from bayesgate.mail import identity
from bayesgate.mail.reported import without_tags
from bayesgate.model.scorer import Strongest
from bayesgate.odds import logit
from bayesgate.scoring.state import ScoringState
from bayesgate.scoring.verdict import Question, Verdict, is_flagged
from bayesgate.settings import Settings
from bayesgate.telemetry.records import checksum_of
from bayesgate.telemetry.statistics import LATENCY_BOUNDS, MARGIN_BOUNDS, SCORE_BOUNDS, Counts

Judged = tuple[Question, Verdict, Strongest | None]

LOGGED_TOKENS: Final = 8

# Some 50,000 plain records, or 2,000 with a message's keys: more than a worker scores between two polls.
_MOST_BYTES_WAITING: Final = 16 << 20
_CLEARLY_GOOD: Final = 0.02
_FIRST_FLAGGED: Final = bisect_right(MARGIN_BOUNDS, 0)


class Recorder:
    def __init__(self, settings: Settings) -> None:
        self._counts: Counts = defaultdict(float)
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

    def record(self, scoring: ScoringState, judged: list[Judged]) -> None:
        """The strongest tokens are kept for a flagged delivery."""
        day = scoring.sampling.at(at := now())
        keeps_keys = self._is_logging and scoring.policy.self_learning
        for question, verdict, strongest in judged:
            reading, _, envelope, _, explain = question
            if envelope is None and explain is not None:
                continue  # somebody's question about a text, not mail
            if not (envelope and envelope.mailbox):  # which was counted at the milter
                self._count_verdict(question, verdict)
            elif not self._is_logging:
                continue
            if envelope and envelope.trusted:
                self._has_gateway = True
            elif self._has_gateway and not self._untrusted.admits():
                self.count("unlogged")
                continue
            key = identity(reading := without_tags(reading)) if envelope or not reading.message_id else b""
            enclosure = None  # for the keeper, which keeps only the keys
            if envelope and not (envelope.user or envelope.mailbox):
                is_picked = envelope.trusted and day.picks(key, self._daily_cap)
                is_doubtful = verdict["spam_probability"] >= _CLEARLY_GOOD or "reason" in verdict
                is_doubtful = is_doubtful and keeps_keys and self._doubtful.admits()
                # Records and samples come first.
                if is_picked or (is_doubtful and self._bytes_waiting <= _MOST_BYTES_WAITING / 2):
                    uses = is_picked, _may_teach(verdict), is_doubtful
                    enclosure = key, tuple(reading), *uses, envelope.recipients[:2]
            name = reading.subject if reading.message_id else key
            noted = self._noted(at, name, question, verdict, strongest)  # of built-in types only
            record = marshal.dumps((noted, enclosure), 2)  # later versions spend time looking for repeats
            if self._bytes_waiting + len(record) > _MOST_BYTES_WAITING:
                self.count("unlogged")
            else:
                self._records.append(record)
                self._bytes_waiting += len(record)

    def take(self) -> tuple[Counts, list[bytes]]:
        """The counts and the records since the last call."""
        taken = dict(self._counts), self._records
        self._counts, self._records, self._bytes_waiting = defaultdict(float), [], 0
        return taken

    def count(self, *name_and_labels: str) -> None:
        self._counts[name_and_labels] += 1

    def latency(self, seconds: float) -> None:
        self._counts["latencies", bisect_left(LATENCY_BOUNDS, seconds)] += 1
        self._counts["latency_sum",] += seconds

    def _count_verdict(self, question: Question, verdict: Verdict) -> None:
        reading, door, envelope, _, _ = question
        counts, version, action = self._counts, verdict["model_version"], verdict["action"]
        would_be, probability = verdict.get("would_be", action), verdict["spam_probability"]
        margin = None
        if "reason" not in verdict:
            margin = bisect_right(MARGIN_BOUNDS, verdict["log_odds"] - logit(verdict["threshold"]))
            # Probabilities round to 1 where log odds still differ, so the action settles the side.
            margin = min(margin, _FIRST_FLAGGED - 1) if would_be == "accept" else max(margin, _FIRST_FLAGGED)
        counts["verdicts", version, door, action, would_be] += 1
        counts["scores", version, bisect_left(SCORE_BOUNDS, probability), margin] += 1
        counts["score_sum",] += probability
        if envelope and not envelope.trusted:
            counts["tokenless",] += 1
        # A gateway is told "ham" whatever the score, so its own log shows nothing of the verdict.
        if "would_be" in verdict and (would_be != action or door != "http"):
            log(
                "would_be_verdict",
                door=door,
                label=verdict["label"],
                would_be=would_be,
                spam_probability=probability,
                model_version=version,
                queue_id=envelope.queue_id[:100] if envelope else "",
                message_id=reading.message_id.decode(),
            )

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


def _may_teach(verdict: Verdict) -> bool:
    """If a rule decided it, its score is no guide to learn by."""
    reasons = {verdict.get("reason"), *(each["reason"] for each in verdict.get("recipients", ()))}
    return reasons.isdisjoint(("allow_rule", "block_rule", "gtube"))
