"""Try a candidate on the site's recent good mail, before it may go live.

A model that has learned a message knows the answer. So mail that either was trained on is left out, and
reports are subtracted from a copy of the model before it scores them.
"""

import math
from functools import partial
from typing import Any, Final

from sqlalchemy import Connection

from bayesgate.labels import HAM
from bayesgate.ledger import entries
from bayesgate.ledger.change import Change
from bayesgate.ledger.keeper import Keeper
from bayesgate.ledger.state import State
from bayesgate.mail import unpack
from bayesgate.model.trained_mail import among_trained, digests_of
from bayesgate.scoring.classifier import Classifier
from bayesgate.store.queries import reports
from bayesgate.store.queries.ledger import Kind

# Enough to see a difference of a few percent, in a fraction of a second.
_SAMPLE: Final = 500
# A sign test on the messages where the two disagree: five to none is the least that refuses.
_STANDARD_DEVIATIONS: Final = 2
_LEAST_MESSAGES: Final = 5
# A model gives up at most a fifth of its good mail at a time, so that it stays the model in question.
_MOST_PARTS: Final = 5

Mail = dict[bytes, bytes]  # packed readings by identity


def try_on_recent_ham(keeper: Keeper, change: Change, live: State | None, candidate: State) -> dict[str, Any]:
    """`live` is None if its table is damaged. Each model is tried at its own threshold."""
    mail = _testable(change.db, live, candidate) if live else {}
    if live is None or len(mail) < _LEAST_MESSAGES:
        unknown = dict.fromkeys(("live_flags", "candidate_flags", "worse"))
        return {"result": "nothing_to_check", "ham_reports": len(mail), **unknown}
    parts = _parts(mail, live, candidate)
    by_live, by_candidate = (_flagged(keeper, change, state, parts) for state in (live, candidate))
    margin = _STANDARD_DEVIATIONS * math.sqrt(len(by_live ^ by_candidate))
    worse = len(by_candidate) - len(by_live) > margin
    return {
        "result": "failed" if worse else "passed",
        "ham_reports": len(mail),
        "live_flags": len(by_live),
        "candidate_flags": len(by_candidate),
        "worse": worse,
    }


def _testable(db: Connection, *states: State) -> Mail:
    """Recent good mail that each model either never learned, or can subtract."""
    recent = reports.good_mail(db, limit=_SAMPLE)
    for state in states:
        trained = among_trained(state.provenance, digests_of(identity for _, identity, _ in recent))
        recent = [
            (report_id, identity, content)
            for (report_id, identity, content), is_trained in zip(recent, trained, strict=True)
            if not is_trained
            and (identity in state.taught or not state.lineage.holds(report_id, Kind.REPORT))
        ]
    return {identity: content for _, identity, content in recent}


def _parts(mail: Mail, *states: State) -> list[Mail]:
    """In order of time, so that the copies of one mailing are mostly subtracted together."""
    share = max(
        len(mail.keys() & state.taught.keys()) / max(state.model.messages[HAM], 1) for state in states
    )
    count = min(max(math.ceil(share * _MOST_PARTS), 1), _MOST_PARTS)
    messages, size = list(mail.items()), math.ceil(len(mail) / count)
    return [dict(messages[start : start + size]) for start in range(0, len(messages), size)]


def _flagged(keeper: Keeper, change: Change, state: State, parts: list[Mail]) -> set[bytes]:
    whole = keeper.classifier(state, change.before)
    flagged = set()
    for part in parts:
        classifier = whole
        if learned := [identity for identity in part if identity in state.taught]:
            model = state.model_without(learned, partial(entries.kept_of, change.db))
            classifier = Classifier(whole.tokenizer, model.scorer(), whole.scoring, whole.lookups)
        for identity, content in part.items():
            if classifier.verdict(whole.tokenizer.tokenize(unpack(content)))["label"] == "spam":
                flagged.add(identity)
    return flagged
