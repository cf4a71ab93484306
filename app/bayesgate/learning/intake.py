"""Take reports in, and hold back those that may not teach yet.

Reports that arrive together share one transaction, since a commit costs more than learning does.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Final, NamedTuple

from bayesgate.clock import DAY, now
from bayesgate.errors import ConflictError
from bayesgate.labels import Label
from bayesgate.learning.change import Change
from bayesgate.learning.keeper import Keeper
from bayesgate.mail import Reading, identity, pack
from bayesgate.scoring.classifier import Classifier
from bayesgate.scoring.verdict import Verdict
from bayesgate.store import reports
from bayesgate.store.ledger import Entry, Kind, Step
from bayesgate.store.reports import Status
from bayesgate.tokens import Tokens

Receipt = dict[str, Any]

_HELD_BECAUSE: Final = {
    "learning": "learning is off; the report is kept for the operator to accept or revoke",
    "cap": "the daily cap is reached; the report is kept for the operator to accept or revoke",
}


class Report(NamedTuple):
    reading: Reading
    label: Label
    reporter: str = ""
    decay: float | None = None
    trusted: bool = False  # sent with the admin token, which has no cap
    request_id: str | None = None


class _Outcome(NamedTuple):
    receipt: Receipt
    tokens: Tokens
    before: Verdict
    is_new: bool


def take(keeper: Keeper, sent: Sequence[Report]) -> list[Receipt | ConflictError]:
    """An answer for each report, in order."""
    return [answer for group in _unrelated(sent) for answer in _take_together(keeper, group)]


def _unrelated(sent: Sequence[Report]) -> Iterator[dict[bytes, Report]]:
    """Groups, by identity, in which no report can repeat or relabel another."""
    group: dict[bytes, Report] = {}
    for report in sent:
        message = identity(report.reading)
        is_retry = report.request_id and any(each.request_id == report.request_id for each in group.values())
        if message in group or is_retry:
            yield group
            group = {}
        group[message] = report
    yield group


def _take_together(keeper: Keeper, group: dict[bytes, Report]) -> list[Receipt | ConflictError]:
    with keeper.turn():
        with keeper.changing("") as change:
            intake = _Intake(keeper, change)
            outcomes = [intake.record(message, report) for message, report in group.items()]
        classifier = keeper.classifier(*keeper.current())
        return [
            each if isinstance(each, ConflictError) else _receipt(keeper, classifier, each)
            for each in outcomes
        ]


def _receipt(keeper: Keeper, classifier: Classifier, outcome: _Outcome) -> Receipt:
    receipt, tokens, before, is_new = outcome
    after = classifier.verdict(tokens)
    if is_new:
        keeper.statistics.count_report(
            before["model_version"], receipt["label"], receipt["status"], before["label"]
        )
    return receipt | {
        "spam_probability_before": before["spam_probability"],
        "spam_probability_after": after["spam_probability"],
        "enforcing": after["enforcing"],
        "model_version": after["model_version"],
        "revision": after["revision"],
    }


class _Intake:
    def __init__(self, keeper: Keeper, change: Change) -> None:
        self._settings, self._policy = keeper.settings, keeper.policy(change.site)
        self._change, self._live = change, change.live()
        self._classifier = keeper.classifier(self._live, change.before)
        self._room: dict[str, int] = {}  # under each reporter's cap, this transaction's reports included

    def record(self, message: bytes, sent: Report) -> _Outcome | ConflictError:
        change, is_spam = self._change, sent.label == "spam"
        tokens = self._classifier.tokenizer.tokenize(sent.reading)
        before, effect = self._classifier.verdict(tokens), self._live.effect_of(message, is_spam)
        held_because = self._reason_to_hold(sent)
        if first := self._sent_before(sent, message, effect == Status.DUPLICATE, bool(held_because)):
            if (first.identity, first.is_spam, first.actor) != (message, is_spam, sent.reporter):
                return ConflictError(f"this request_id was used for another report, number {first.revision}")
            status = Status.HELD if first.status == Status.HELD else Status.DUPLICATE
            return _Outcome(
                {"id": first.revision, "status": status, "label": sent.label}, tokens, before, False
            )
        report_id, content, decay = change.next_revision, pack(sent.reading), sent.decay or self._policy.decay
        receipt = {"id": report_id, "status": Status.HELD if held_because else effect, "label": sent.label}
        change.record(
            Kind.HELD if held_because else Kind.REPORT,
            actor=sent.reporter,
            report_id=report_id,
            identity=message,
            is_spam=is_spam,
            decay=decay,
            status=receipt["status"],
            request_id=sent.request_id,
            detail={
                "model_version": change.site.version,
                "spam_probability_before": before["spam_probability"],
            },
        )
        change.readings[report_id] = content
        if held_because:
            receipt["notice"] = _HELD_BECAUSE[held_because]
        else:
            change.lessons.append(
                (
                    Step(
                        report_id,
                        Kind.REPORT,
                        report_id,
                        message,
                        is_spam,
                        decay,
                        sent.reporter,
                        None,
                        content,
                    ),
                    tokens,
                )
            )
            if sent.reporter in self._room:
                self._room[sent.reporter] -= 1
        return _Outcome(receipt, tokens, before, True)

    def _reason_to_hold(self, sent: Report) -> str | None:
        if not self._policy.learning:
            return "learning"
        if sent.trusted:
            return None
        if sent.reporter not in self._room:
            cap = self._settings.reporter_daily_cap if sent.reporter else self._settings.anonymous_daily_cap
            taught = reports.taught_since(self._change.db, sent.reporter, now() - DAY, enough=cap)
            self._room[sent.reporter] = cap - taught
        return "cap" if self._room[sent.reporter] <= 0 else None

    def _sent_before(self, sent: Report, message: bytes, is_known: bool, would_wait: bool) -> Entry | None:
        """The entry that this report merely repeats, so that a retry adds nothing to the ledger."""
        db = self._change.db
        if sent.request_id and (first := reports.by_request(db, sent.request_id)):
            return first
        if not (is_known or would_wait):
            return None
        votes = self._live.votes_on(message) if is_known else {}
        for last in reports.by_reporter(db, message, sent.reporter)[-1:]:
            still_counts = last.revision in votes or (would_wait and last.status == Status.HELD)
            if still_counts and last.is_spam == (sent.label == "spam"):
                return last
        return None
