"""Take reports in, and hold back those that may not teach yet.

Reports that arrive together share one transaction, since a commit costs more than learning does.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Final, NamedTuple

from bayesgate.clock import now
from bayesgate.errors import BayesgateError, ConflictError, ForbiddenError, InvalidInputError
from bayesgate.feedback.caps import LEAST_DAILY_DECAY
from bayesgate.feedback.votes import BY_USERS, Source
from bayesgate.labels import Label
from bayesgate.ledger.change import Change
from bayesgate.ledger.entries import Kept, Reported, Reporter
from bayesgate.ledger.given_verdicts import GivenVerdict, Mistake, find_verdict, note_report, verdicts_in
from bayesgate.ledger.keeper import Keeper
from bayesgate.ledger.sampling import has_neighbours
from bayesgate.ledger.state import State
from bayesgate.mail import Reading, identity, pack
from bayesgate.names import ERASED, SELF, folded_name, names_of
from bayesgate.operations import Answer
from bayesgate.scoring import policy
from bayesgate.scoring.classifier import Classifier
from bayesgate.scoring.verdict import Verdict
from bayesgate.senders import history
from bayesgate.senders.authors import traits_of
from bayesgate.senders.envelope import Envelope
from bayesgate.store.queries import reports
from bayesgate.store.queries.deliveries import Keys
from bayesgate.store.queries.ledger import Entry, Kind
from bayesgate.store.queries.reports import Status, Use
from bayesgate.tokens import Tokens

LEAST_RELAY_DECAY: Final = 0.99

_KEPT: Final = "the report is kept for the operator to accept or revoke"
_DECAY_SPENT: Final = (
    f"the policy's decay was used: the feedback token may decay the counts to {LEAST_DAILY_DECAY} in a day"
)


class FromLog(NamedTuple):
    """A delivery that is reported by its keys. The report's reading holds only what the log shows."""

    row: Any
    keys: Keys


class Report(NamedTuple):
    reading: Reading
    label: Label
    reporter: str = ""
    decay: float | None = None
    trusted: bool = False  # sent with the admin token, which has no cap
    request_id: str | None = None
    logged: FromLog | None = None


class _Outcome(NamedTuple):
    receipt: Answer
    sent: Report
    identity: bytes
    tokens: Tokens
    before: Verdict
    is_new: bool
    mistake: Mistake | None


def take(keeper: Keeper, sent: Sequence[Report]) -> list[Answer | BayesgateError]:
    """An answer for each report, in order."""
    if not keeper.deliveries.take_records:
        keeper.deliveries.collect()  # which opens the log; in a service, every change does it
    return [answer for group in _unrelated(sent) for answer in _take_together(keeper, group)]


def _unrelated(sent: Sequence[Report]) -> Iterator[dict[bytes, Report]]:
    """Groups, by identity, in which no report can repeat or relabel another."""
    group: dict[bytes, Report] = {}
    for report in sent:
        message = report.logged.keys.identity if report.logged else identity(report.reading)
        is_retry = report.request_id and any(each.request_id == report.request_id for each in group.values())
        if message in group or is_retry:
            yield group
            group = {}
        group[message] = report._replace(reporter=folded_name(report.reporter))
    yield group


def _take_together(keeper: Keeper, group: dict[bytes, Report]) -> list[Answer | BayesgateError]:
    with keeper.turn():
        with keeper.changing("") as change:
            intake = _Intake(keeper, change)
            outcomes = [intake.outcome(message, report) for message, report in group.items()]
        keeper.quotas.settle(change.head)
        live, position = keeper.current()
        classifier = keeper.classifier(live, position)
        return [
            each if isinstance(each, BayesgateError) else _receipt(keeper, live, classifier, each)
            for each in outcomes
        ]


def _verdict(classifier: Classifier, sent: Report, tokens: Tokens) -> Verdict:
    """As the reporter would get it; for an operator at the log, as anybody would."""
    envelope = Envelope((sent.reporter,), trusted=True) if sent.reporter and not sent.logged else None
    return classifier.classify(sent.reading, tokens, envelope)


def _receipt(keeper: Keeper, live: State, classifier: Classifier, outcome: _Outcome) -> Answer:
    receipt, sent, message, tokens, before, is_new, mistake = outcome
    after, counted = _verdict(classifier, sent, tokens), live.taught.get(message)
    if receipt["status"] == Status.HELD:
        taught = "nobody"
    elif counted and counted.in_full and counted.by_people and counted.is_spam == (sent.label == "spam"):
        taught = "site"
    else:
        taught = "reporter" if sent.reporter else "nobody"
    keeper.statistics.count(sent.label, receipt["status"] if is_new else None, mistake)
    return receipt | {
        "label": sent.label,
        "taught": taught,
        "spam_probability_before": before["spam_probability"],
        "spam_probability_after": after["spam_probability"],
        "enforcing": after["enforcing"],
        "model_version": after["model_version"],
        "revision": after["revision"],
    }


class _Intake:
    def __init__(self, keeper: Keeper, change: Change) -> None:
        self._deliveries, self._enforce_after = keeper.deliveries, keeper.settings.enforce_after
        self._traps = {folded_name(name) for name in keeper.settings.spam_traps.split(",")}
        self._change, self._live = change, change.live()
        self._policy, self._quotas = keeper.policy(change.site), keeper.quotas
        self._classifier = keeper.classifier(self._live, change.before)
        self._quotas.catch_up(change.db, change.before.head)

    def outcome(self, message: bytes, sent: Report) -> _Outcome | BayesgateError:
        try:
            _check(sent)
            kept = _kept_of(sent)
            tokens = kept.tokens(self._live.model)
            assert tokens is not None  # only a sample can have none
            before = _verdict(self._classifier, sent, tokens)
            receipt, is_new, mistake = self._record(message, sent, kept, tokens, before)
        except (ConflictError, ForbiddenError, InvalidInputError) as refusal:
            return refusal
        return _Outcome(receipt, sent, message, tokens, before, is_new, mistake)

    def _record(
        self, message: bytes, sent: Report, kept: Kept, tokens: Tokens, before: Verdict
    ) -> tuple[Answer, bool, Mistake | None]:
        """Also says whether the report is new, and which mistake it is the first to point out."""
        change, source, is_spam = self._change, self._source_of(sent), sent.label == "spam"
        if sent.request_id and (first := reports.by_request(change.db, sent.request_id)):
            if (first.identity, first.is_spam, first.actor) != (message, is_spam, sent.reporter):
                raise ConflictError(f"this request_id was used for another report, number {first.revision}")
            return _repeat_of(first), False, None
        notice = self._reason_to_hold(source, sent.reporter)
        is_held, decay = bool(notice), sent.decay or self._policy.decay
        if (
            not sent.trusted
            and decay < self._policy.decay
            and (is_held or not self._quotas.allows_decay(decay))
        ):
            decay, notice = self._policy.decay, notice or _DECAY_SPENT
        given: GivenVerdict | None
        if sent.logged:
            [given] = verdicts_in(change.db, [sent.logged.row], sent.reporter)
        else:
            given = find_verdict(self._deliveries, change.db, sent.reading, message, sent.reporter, is_spam)
        id, reporter = change.next_revision, self._reporter_of(sent, source, given)
        step = Reported(id, id, message, is_spam, decay, reporter, kept, now())
        if first := _repeated(change, step, would_wait=is_held):
            mistake = note_report(
                change, first.revision, sent.reporter, is_spam, given, held=False, repeats=True
            )
            return _repeat_of(first), False, mistake
        status = Status.HELD if is_held else self._live.effect_of(step)
        detail = {"model_version": change.site.version, "spam_probability_before": before["spam_probability"]}
        if given and given.delivery:
            detail["delivery"] = given.delivery
        change.record_message(
            Kind.HELD if is_held else Kind.REPORT,
            step.kept,
            at=step.at,
            actor=sent.reporter,
            identity=message,
            is_spam=is_spam,
            decay=decay,
            status=status,
            request_id=sent.request_id,
            detail=detail | reporter.detail(),
        )
        if not is_held:
            change.lessons.append((step, tokens))
            if not sent.trusted:
                self._quotas.count(Use(step.at, source, sent.reporter, decay))
        mistake = note_report(change, id, sent.reporter, is_spam, given, held=is_held)
        return {"id": id, "status": status} | ({"notice": notice} if notice else {}), True, mistake

    def _reporter_of(self, sent: Report, source: Source, given: GivenVerdict | None) -> Reporter:
        name, mends = sent.reporter, tuple[str, ...]()
        if sent.logged and given:
            mends = given.recipients
        elif name and source != Source.TRAP:
            # A reporter is often a login, or gets mail through an alias.
            own = [each for each in given.recipients if name in names_of(each)] if given else []
            alias = [given.sole_recipient] if given and given.sole_recipient else []
            mends = tuple(dict.fromkeys([name, *(own or alias)]))
        if source not in BY_USERS:
            return Reporter(name, source.value, mends)
        neighbours = has_neighbours(self._change.site, name) if name else None
        return Reporter(name, source.value, mends, neighbours, self._enforce_after)

    def _source_of(self, sent: Report) -> Source:
        if sent.trusted:
            return Source.ADMIN
        if not sent.reporter:
            return Source.ANONYMOUS
        return Source.TRAP if sent.label == "spam" and sent.reporter in self._traps else Source.USER

    def _reason_to_hold(self, source: Source, reporter: str) -> str | None:
        if not self._policy.learning:
            return f"learning is off; {_KEPT}"
        return f"the daily cap is reached; {_KEPT}" if self._quotas.is_spent(source, reporter) else None


def _repeat_of(first: Entry) -> Answer:
    return {"id": first.revision, "status": Status.HELD if first.status == Status.HELD else Status.DUPLICATE}


def _check(sent: Report) -> None:
    if sent.reporter in (SELF, ERASED):
        raise InvalidInputError(f"the reporter {sent.reporter} is the service's own")
    if sent.decay is not None:
        policy.check("decay", sent.decay)
        if sent.decay < LEAST_RELAY_DECAY and not sent.trusted:
            raise ForbiddenError(f"a decay below {LEAST_RELAY_DECAY} needs the admin token")


def _kept_of(sent: Report) -> Kept:
    if sent.logged:
        return Kept(pack(sent.reading), sent.logged.keys.packed, sent.logged.keys.traits)
    return Kept(pack(sent.reading), traits=traits_of(sent.reading).pack() if sent.reporter else None)


def _repeated(change: Change, step: Reported, *, would_wait: bool) -> Entry | None:
    """The earlier report to which this one adds nothing. `would_wait`: as a new one, it would be held."""
    live, vote = change.live(), step.vote
    votes = {each.report_id: each for each in live.votes_on(step.identity)}
    # Votes from tables of format 1 have the voter 0.
    has_voted = any(each.voter in (vote.voter, 0) for each in votes.values())
    if not (would_wait or has_voted or vote.source in BY_USERS):
        return None
    is_contested = False
    for entry in reversed(reports.about(change.db, step.identity)):
        earlier, is_own = Reporter.of(entry.actor, entry.detail), entry.actor == step.reporter.name
        if not is_own or entry.status in (Status.REVOKED, Status.FORGOTTEN):
            # Another user's dispute leaves a vote standing. A repeat would outlive the revoke of that user.
            can_overrule = is_own or Source.ADMIN in (earlier.source, vote.source)
            is_contested |= (
                can_overrule and entry.is_spam != vote.is_spam and entry.status != Status.FORGOTTEN
            )
        elif entry.is_spam != vote.is_spam:
            return None
        elif entry.status == Status.HELD:
            return entry if would_wait else None
        else:
            # A report of format 1 mended nobody's mail, and a repeat of it is still a repeat.
            people = earlier.mends and step.reporter.mends
            # A user's report is in the state without a vote if their standing was spent.
            is_in = entry.revision in votes or (
                earlier.source in BY_USERS and live.lineage.holds(entry.revision, Kind.REPORT)
            )
            is_same = is_in and earlier.source in (vote.source, Source.ADMIN) and not is_contested
            is_mended = history.agrees(live.personal, people, step.kept.reading, vote.is_spam)
            return entry if is_same and is_mended else None
    return None
