"""Choose the deliveries whose reading goes to the keeper with their record, for it to keep their keys."""

import time
from typing import Final

from bayesgate.clock import now
from bayesgate.feedback.self_learning import SamplingDay
from bayesgate.mail import Reading, identity
from bayesgate.mail.reported import without_tags
from bayesgate.names import folded_name, names_of
from bayesgate.scoring.state import ScoringState
from bayesgate.scoring.verdict import Verdict
from bayesgate.senders.envelope import Envelope
from bayesgate.settings import Settings
from bayesgate.telemetry.records import Enclosure

_CLEARLY_GOOD: Final = 0.02
# Keeping its keys costs as much as scoring a message, so in a flood it is done for only some.
_DOUBTFUL_A_SECOND: Final = 100
_DOUBTFUL_AT_ONCE: Final = 2_000
_ENOUGH_TO_TELL: Final = 100


class Picker:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._logins: set[str] = set()  # of the first two recipients
        self._addressed = 0
        self._paid_at = 0.0  # when the doubtful deliveries so far will be within their rate

    def has_neighbours(self, reporter: str) -> bool | None:
        """Whether others than the reporter get mail here. None if too little was delivered to tell."""
        if self._logins - {names_of(folded_name(reporter))[-1]}:
            return True
        return False if self._addressed >= _ENOUGH_TO_TELL else None

    def enclosure(
        self, scoring: ScoringState, verdict: Verdict, reading: Reading, envelope: Envelope | None
    ) -> Enclosure | None:
        if envelope is None or envelope.user or envelope.mailbox:
            return None
        if envelope.trusted and len(self._logins) < 2 and envelope.recipients:
            self._addressed += 1
            self._logins.update(names_of(folded_name(each))[-1] for each in envelope.recipients[:2])
        reading = without_tags(reading)
        message, day = identity(reading), SamplingDay(*scoring.sampling).at(now())
        is_picked = envelope.trusted and day.picks(message, self._settings.self_learning_daily_cap)
        is_doubtful = verdict["spam_probability"] >= _CLEARLY_GOOD or "reason" in verdict
        is_doubtful = is_doubtful and self._settings.delivery_log and self._is_within_rate()
        if not (is_picked or is_doubtful):
            return None
        reasons = {verdict.get("reason"), *(each["reason"] for each in verdict.get("recipients", ()))}
        may_teach = reasons.isdisjoint(("allow_rule", "block_rule", "gtube"))
        return Enclosure(message, tuple(reading), is_picked, may_teach, is_doubtful)

    def _is_within_rate(self) -> bool:
        moment = time.monotonic()
        if (self._paid_at - moment) * _DOUBTFUL_A_SECOND > _DOUBTFUL_AT_ONCE:
            return False
        self._paid_at = max(self._paid_at, moment) + 1 / _DOUBTFUL_A_SECOND
        return True
