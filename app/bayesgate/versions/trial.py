"""Judge a candidate beside the live model, on people's reports and on the sample of recent deliveries.

Only the messages on which the two differ can tell them apart. What such a message is, a report settles.
Without one, no model is believed alone: it takes two of the live model, the candidate and the starter table,
which learned nothing on this site. Any other message is unclear, and counts for neither. So that no one user
decides, the messages of the user who reported most of the differences are judged as if unreported.

A model that has learned a message knows the answer. So a lesson is subtracted from a copy of the model before
it scores that message, and mail that either was trained on can only show that the labels were wrong.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, partial
from operator import or_
from statistics import median
from typing import Final, Literal, NamedTuple

from sqlalchemy import Connection

from bayesgate.feedback.standing import Source
from bayesgate.ledger import entries
from bayesgate.ledger.entries import Kept, Step
from bayesgate.ledger.previews import Preview, Setup
from bayesgate.ledger.state import State
from bayesgate.model.trained_mail import among_trained, digests_of
from bayesgate.operations import Answer
from bayesgate.scoring.classifier import Classifier
from bayesgate.store.queries import reports
from bayesgate.store.queries.ledger import REPORT_KINDS, Kind
from bayesgate.tuning import TRIAL

Nature = Literal["good", "spam", "unclear"]

_NATURES: Final[tuple[Nature, ...]] = ("good", "spam", "unclear")

# A share of fewer messages is taken as a share of this many, and the trial says that it knows too little.
_ENOUGH_OF_A_CLASS: Final = 50
_LEAST_TO_PASS: Final = 30
_LEAST_TO_WARN_OF: Final = 5
_MOST_REPORTS: Final = 500  # of each label
# A model gives up this part of its lessons at a time, so that it stays the model in question.
_FOLDS: Final = 5
_TOTALS: Final = (
    "Of {messages:,} recent deliveries, it flags {flagged_after:,} where the live model flags "
    "{flagged_before:,}: {newly_flagged:,} are newly flagged, and {newly_let_through:,} let through. "
)

_starter: Final = cache(partial(State.starter, "starter"))


class _Opinion(NamedTuple):
    flags: bool
    log_odds: float  # under the trained prior


class _Tried(NamedTuple):
    message: Step
    nature: Nature
    by_live: bool
    by_candidate: bool


def try_candidate(db: Connection, preview: Preview | None) -> Answer:
    """`preview` is None if the live table is damaged."""
    if preview is None:
        return _judgement([], [], {}, is_filtering=False)
    sides = preview.before, preview.after
    mail = _recent_mail(db, preview)
    by_live, by_candidate = (_opinions(db, side, mail) for side in sides)
    mail = [each for each in mail if each.identity in by_live and each.identity in by_candidate]
    digests = digests_of(each.identity for each in mail)
    is_trained = or_(*(among_trained(side.state.provenance, digests) for side in sides))
    # Where only one of them grew from the starter, that would have two votes.
    is_outside = len({bool(side.state.provenance.get("starter")) for side in sides}) == 1
    differing = [each for each in mail if by_live[each.identity].flags != by_candidate[each.identity].flags]
    users = Counter(each.vote.voter for each in differing if each.terms.source == Source.USER)
    busiest, tried, trained = max(users, key=users.__getitem__, default=None), list[_Tried](), list[_Tried]()
    for each, is_known in zip(mail, is_trained, strict=True):
        live, candidate = by_live[each.identity], by_candidate[each.identity]
        if each.kind in REPORT_KINDS and (each.terms.source, each.vote.voter) != (Source.USER, busiest):
            nature = _NATURES[each.is_spam]
        else:
            nature = _nature(live.log_odds, candidate.log_odds, _by_starter(each.kept) if is_outside else 0.0)
        (trained if is_known else tried).append(_Tried(each, nature, live.flags, candidate.flags))
    is_filtering = not preview.before.classifier.scoring.shortfall
    return _judgement(tried, trained, preview.recent_mail, is_filtering=is_filtering)


def warnings_of(check: Answer) -> Iterator[str]:
    if check["worse"]:
        yield "it does clearly worse than the live model"
    if check["candidate_flags"] - check["live_flags"] >= _LEAST_TO_WARN_OF:
        yield (
            f"it flags {check['candidate_flags']:,} of {check['ham_reports']:,} messages that were reported "
            f"as good, where the live model flags {check['live_flags']:,}"
        )


def _recent_mail(db: Connection, preview: Preview) -> list[Step]:
    """Reports are mostly mistakes, so they are taken from the sample's own time, and weigh one each."""
    # A live model that does not enforce knows too little to have a say on samples.
    samples = [] if preview.before.classifier.scoring.shortfall else preview.samples
    mail = {each.identity: each for each in samples}
    since = preview.samples[-1].at if preview.samples and not preview.is_all_samples else 0
    for is_spam in (False, True):
        for report in entries.steps_of(reports.undisputed(db, is_spam, since=since, limit=_MOST_REPORTS)):
            cannot_subtract = any(
                state.lineage.holds(report.revision, Kind.REPORT) and report.identity not in state.taught
                for state, _ in (preview.before, preview.after)
            )
            if not cannot_subtract:
                mail[report.identity] = report
    return list(mail.values())


def _opinions(db: Connection, side: Setup, mail: Sequence[Step]) -> dict[bytes, _Opinion]:
    """Each is that of a model which has not learned the message."""
    (state, whole), found = side, {}
    learned = [each for each in mail if each.identity in state.taught]
    unlearned = [each for each in mail if each.identity not in state.taught]
    for part in filter(None, (unlearned, *(learned[fold::_FOLDS] for fold in range(_FOLDS)))):
        if part is not unlearned:
            model = state.model_without((each.identity for each in part), partial(entries.kept_of, db))
            side = Setup(state, Classifier(whole.tokenizer, model.scorer(), whole.scoring, whole.lookups))
        for each in part:
            if verdict := side.verdict(each.kept):
                log_odds = verdict["log_odds"] - whole.prior_shift
                found[each.identity] = _Opinion(verdict["label"] == "spam", log_odds)
    return found


def _nature(*log_odds: float) -> Nature:
    middle, clear = median(log_odds), TRIAL.clear_log_odds
    return "spam" if middle > clear else "good" if middle < -clear else "unclear"


def _by_starter(kept: Kept) -> float:
    model = _starter().model
    tokens = kept.tokens(model.tokenizer)
    return 0.0 if tokens is None else model.scorer().evidence(tokens)


def _judgement(tried: list[_Tried], trained: list[_Tried], recent: Answer, *, is_filtering: bool) -> Answer:
    flagged = Counter(each.nature for each in tried if each.by_candidate > each.by_live)
    passed = Counter(each.nature for each in tried if each.by_candidate < each.by_live)
    good_mail, spam = _harms(tried, "good", TRIAL.good_mail_costs), _harms(tried, "spam", -1)
    both = spam + [max(harm, harm * TRIAL.release_counts) for harm in good_mail]
    # Training rightly corrects some verdicts, so there good mail counts no more than spam does.
    reversals = _harms(trained, "good", 1), _harms(trained, "spam", -1)
    is_mislabelled = is_filtering and len(trained) >= _ENOUGH_OF_A_CLASS and any(map(_is_clear, reversals))
    worse = is_mislabelled or _is_clear(good_mail) or (is_filtering and _is_clear(both))
    known = Counter(each.nature for each in tried)
    lacking = [name for name in _NATURES[:2] if known[name] < _ENOUGH_OF_A_CLASS and not worse]
    is_known = worse or len(tried) >= _LEAST_TO_PASS
    summary = f"There are too few recent messages that neither model was trained on: {len(tried)}."
    if is_mislabelled:
        summary = "It seems to have been trained on good mail as spam, or on spam as good mail."
    elif is_known:
        summary = (
            f"Tried on {len(tried):,} messages as if neither model had learned them, it newly flags "
            f"{flagged['good']:,} that seem good, and newly misses {passed['spam']:,} that seem to be spam."
        )
        if lacking:
            summary += f" Too few of them are {' or '.join(lacking)} to be sure of it."
    reported = [each for each in tried if each.message.kind in REPORT_KINDS]
    ham, junk = ([each for each in reported if each.message.is_spam == is_spam] for is_spam in (False, True))
    return {
        "result": "failed" if worse else "passed" if is_known else "nothing_to_check",
        "worse": worse if is_known else None,
        "summary": (_TOTALS.format_map(recent) if recent.get("messages") else "") + summary,
        "knows_too_little": bool(lacking),
        "tried": len(tried),
        "trained_on": len(trained),
        "ham_reports": len(ham),
        "live_flags": sum(each.by_live for each in ham),
        "candidate_flags": sum(each.by_candidate for each in ham),
        "spam_reports": len(junk),
        "live_catches": sum(each.by_live for each in junk),
        "candidate_catches": sum(each.by_candidate for each in junk),
        "newly_flagged": {name: flagged[name] for name in _NATURES},
        "newly_let_through": {name: passed[name] for name in _NATURES},
    }


def _harms(tried: Sequence[_Tried], nature: Nature, cost_of_flagging: int) -> list[float]:
    """What each message adds to the harm of the switch, as a share of all mail of its nature."""
    alike = [(each, each.message.terms.stands_for) for each in tried if each.nature == nature]
    total = max(sum(weight for _, weight in alike), _ENOUGH_OF_A_CLASS)
    return [(each.by_candidate - each.by_live) * cost_of_flagging * weight / total for each, weight in alike]


def _is_clear(harms: Sequence[float]) -> bool:
    return sum(harms) > max(TRIAL.most_harm, TRIAL.standard_deviations * math.hypot(*harms))
