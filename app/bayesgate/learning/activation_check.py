"""Try a candidate on the good mail that people reported, before it may go live."""

import math
from typing import Any, Final

from sqlalchemy import Connection

from bayesgate.learning.change import Change
from bayesgate.learning.keeper import Keeper
from bayesgate.learning.state import State
from bayesgate.store import ledger, reports

# Enough to see a difference of a few percent, in a fraction of a second.
_SAMPLE: Final = 500
# A sign test on the messages where the two disagree: five to none is the least that refuses.
_STANDARD_DEVIATIONS: Final = 2


def try_on_recent_ham(keeper: Keeper, change: Change, live: State, candidate: State) -> dict[str, Any]:
    recent = _recent(change.db)
    ham = [content for is_spam, content in recent.values() if not is_spam]
    baseline = _as_if_never_told(change.db, live, list(recent)) if ham else live

    def flagged_by(state: State) -> set[int]:
        classifier = keeper.classifier(state, change.before)
        return {
            i for i, content in enumerate(ham) if classifier.verdict(state.tokens(content))["label"] == "spam"
        }

    by_live, by_candidate = flagged_by(baseline), flagged_by(candidate)
    margin = _STANDARD_DEVIATIONS * math.sqrt(len(by_live ^ by_candidate))
    return {
        "ham_reports": len(ham),
        "live_flags": len(by_live),
        "candidate_flags": len(by_candidate),
        "worse": len(by_candidate) - len(by_live) > margin,
    }


def _recent(db: Connection) -> dict[bytes, tuple[bool, bytes]]:
    """The latest label and the text of the messages most recently reported, of either class."""
    latest = sorted(
        reports.standing(db, is_spam=False, limit=_SAMPLE) + reports.standing(db, is_spam=True, limit=_SAMPLE)
    )
    return {message: (is_spam, content) for _, message, is_spam, content in latest}


def _as_if_never_told(db: Connection, live: State, messages: list[bytes]) -> State:
    """The live model has learned the very answers that it is tried on; a candidate has not."""
    baseline = live.copy()
    for message in messages:
        if message in baseline.taught and (
            content := ledger.reading_of(db, baseline.taught[message].learned_from)
        ):
            baseline.unlearn(message, baseline.tokens(content))
    return baseline
