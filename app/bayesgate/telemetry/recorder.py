"""Count each verdict that a worker gives, and note it for the delivery log.

This is on every message's path, so whatever can wait is left to the keeper: see `records.row_of`.
"""

import marshal
from time import monotonic, time
from typing import Any, Final

from bayesgate.clock import DAY
from bayesgate.log import log
from bayesgate.model.scorer import Strongest
from bayesgate.scoring.classifier import Question
from bayesgate.scoring.verdict import Verdict, is_flagged
from bayesgate.settings import Settings
from bayesgate.telemetry.counters import Counters, Door
from bayesgate.telemetry.records import Enclosure, checksum_of

LOGGED_TOKENS: Final = 8

# Some 50,000 plain records, or 2,000 with a message's keys: more than a worker scores between two polls.
_MOST_BYTES_WAITING: Final = 16 << 20


class _Allowance:
    """Keeps a flood that needs no token from pushing a gateway's deliveries out of the log.

    Once a trusted delivery was seen, other records may take a quarter of the log at once, and another
    quarter spread over the time that records are kept.
    """

    def __init__(self, settings: Settings) -> None:
        self._left = self._most = settings.delivery_log_records / 4 / settings.workers
        self._gain_a_second = self._most / (settings.delivery_log_days * DAY)
        self._counted_at = monotonic()
        self._is_in_force = False

    def admits(self, *, trusted: bool) -> bool:
        self._is_in_force |= trusted
        if trusted or not self._is_in_force:
            return True
        before, self._counted_at = self._counted_at, monotonic()
        self._left = min(self._most, self._left + (self._counted_at - before) * self._gain_a_second)
        if is_admitted := self._left >= 1:
            self._left -= 1
        return is_admitted


class Recorder:
    def __init__(self, settings: Settings) -> None:
        self._is_logging = settings.delivery_log
        self.counters = Counters()
        self._records: list[bytes] = []
        self._bytes_waiting = 0
        self._allowance = _Allowance(settings)

    def record(
        self,
        question: Question,
        verdict: Verdict,
        door: Door,
        identity: bytes,
        strongest: Strongest | None = None,
        enclosure: Enclosure | None = None,
    ) -> None:
        """`identity` names a message that has no Message-ID. `strongest` is kept for a flagged delivery."""
        reading, envelope, _, _ = question
        if envelope is None and "evidence" in verdict:
            return  # somebody's question about a text, not mail
        action = verdict["action"]
        would_be = verdict.get("would_be", action)
        is_counted = not (envelope and envelope.mailbox)
        if is_counted:
            self.counters.verdict(door, verdict)
        elif not self._is_logging:
            return
        if envelope and not envelope.trusted:
            self.counters.count("tokenless")
        flagged = would_be != "accept"
        if strongest and not (flagged or any(map(is_flagged, verdict.get("recipients", ())))):
            strongest = None
        # What `records.row_of` takes.
        noted: tuple[Any, ...] = (
            time(),
            None if reading.message_id else identity,
            reading.message_id,
            reading.address,
            reading.subject,
            (checksum_of(reading.text), verdict["model_version"], verdict["log_odds"], flagged),
        )
        if envelope is not None and self._is_logging:
            decision = (
                verdict["threshold"],
                verdict.get("reason"),
                verdict.get("rule"),
                verdict["revision"],
                door,
            )
            why = strongest, verdict.get("history_log_odds", 0.0), verdict.get("recipients")
            headers = reading.sender, reading.authentication, reading.list_id
            noted += (decision, *why, action, would_be, *headers, *envelope)
        if enclosure and not enclosure.is_picked and self._bytes_waiting > _MOST_BYTES_WAITING / 2:
            enclosure = None  # records and samples come first
        if self._allowance.admits(trusted=bool(envelope and envelope.trusted)):
            self._keep((noted, enclosure and tuple(enclosure)))
        else:
            self.counters.count("unlogged")
        # A gateway is told "ham" whatever the score, so its own log shows nothing of the verdict.
        if is_counted and (would_be != action or (door != "http" and "would_be" in verdict)):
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

    def take_records(self) -> list[bytes]:
        taken, self._records, self._bytes_waiting = self._records, [], 0
        return taken

    def _keep(self, noted: tuple[Any, ...]) -> None:
        """It holds only Python's built-in types."""
        record = marshal.dumps(noted, 2)  # later versions spend time looking for repeated objects
        if self._bytes_waiting + len(record) > _MOST_BYTES_WAITING:
            self.counters.count("unlogged")
        else:
            self._records.append(record)
            self._bytes_waiting += len(record)
