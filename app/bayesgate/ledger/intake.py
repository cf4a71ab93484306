"""Take reports in, and hold back those that may not teach yet.

Reports that arrive together share one transaction, since a commit costs more than learning does.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Final, NamedTuple

from bayesgate.clock import now
from bayesgate.errors import BayesgateError, ConflictError, ForbiddenError, InvalidInputError
from bayesgate.feedback.caps import LEAST_DAILY_DECAY, Quotas
from bayesgate.feedback.standing import BY_USERS, Source
from bayesgate.labels import Label
from bayesgate.ledger.change import Change
from bayesgate.ledger.entries import Kept, Step, Terms
from bayesgate.ledger.given_verdicts import GivenVerdict, find_verdict, mailboxes_of, note_report
from bayesgate.ledger.keeper import Keeper
from bayesgate.ledger.sampling import has_neighbours
from bayesgate.mail import Reading, identity, pack
from bayesgate.names import ERASED, SELF, folded_name
from bayesgate.operations import Answer
from bayesgate.scoring.verdict import Question, Verdict
from bayesgate.senders import history
from bayesgate.senders.authors import traits_of
from bayesgate.senders.envelope import Envelope
from bayesgate.settings import Policy
from bayesgate.store.queries import reports
from bayesgate.store.queries.deliveries import Keys
from bayesgate.store.queries.ledger import Kind, Status
from bayesgate.store.schema import Entry
from bayesgate.telemetry.records import Record, key_of, name_of
from bayesgate.telemetry.statistics import Counts
from bayesgate.tokens import Tokens

LEAST_RELAY_DECAY: Final = 0.99

_KEPT: Final = "the report is kept for the operator to accept or revoke"
_DECAY_SPENT: Final = (
    f"the policy's decay was used: the feedback token may decay the counts to {LEAST_DAILY_DECAY} in a day"
)


class FromLog(NamedTuple):
    """A delivery that is reported by its keys. The report's reading holds only what the log shows."""

    record: Record
    keys: Keys


class Report(NamedTuple):
    reading: Reading
    label: Label
    reporter: str = ""
    decay: float | None = None
    trusted: bool = False  # sent with the admin token, which has no cap
    request_id: str | None = None
    logged: FromLog | None = None


_Outcome = tuple[Answer, Tokens]  # the receipt as far as it is known before the commit


def take(keeper: Keeper, sent: Sequence[Report | BayesgateError]) -> list[Answer | BayesgateError]:
    """An answer for each report, in order. One that the caller could not make keeps its refusal."""
    if not keeper.deliveries.take_records:
        keeper.deliveries.collect()  # which opens the log; in a service, every change does it
    groups = _unrelated([each for each in sent if isinstance(each, Report)])
    answers = (answer for group in groups for answer in _take_together(keeper, group))
    return [next(answers) if isinstance(each, Report) else each for each in sent]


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
            intake = _Intake(keeper, change, group)
            outcomes = list(map(intake.outcome, group, keeper.deliveries.copies(_log_keys(group))))
        keeper.quotas, intake.quotas.counted_to = intake.quotas, change.head.revision
        keeper.statistics.count(intake.counts)
        return [
            outcome if isinstance(outcome, BayesgateError) else _receipt(keeper, message, sent, outcome)
            for (message, sent), outcome in zip(group.items(), outcomes, strict=True)
        ]


def _log_keys(group: dict[bytes, Report]) -> list[tuple[tuple[int, int], str]]:
    return [
        ((key_of(name_of(reading.message_id, reading.address, reading.subject)), key_of(message)), reporter)
        for message, (reading, _, reporter, *_) in group.items()
    ]


def _verdict(keeper: Keeper, sent: Report, tokens: Tokens) -> Verdict:
    """As the reporter would get it; for an operator at the log, as anybody would."""
    envelope = Envelope((sent.reporter,), trusted=True) if sent.reporter and not sent.logged else None
    return keeper.live_classifier.classify(Question(sent.reading, envelope=envelope), tokens)


def _receipt(keeper: Keeper, message: bytes, sent: Report, outcome: _Outcome) -> Answer:
    receipt, tokens = outcome
    after, counted = _verdict(keeper, sent, tokens), keeper.current()[0].taught.get(message)
    if receipt["status"] == Status.HELD:
        taught = "nobody"
    elif counted and counted.in_full and counted.by_people and counted.is_spam == (sent.label == "spam"):
        taught = "site"
    else:
        taught = "reporter" if sent.reporter else "nobody"
    return receipt | {
        "label": sent.label,
        "taught": taught,
        "spam_probability_after": after["spam_probability"],
        "enforcing": after["enforcing"],
        "model_version": after["model_version"],
        "revision": after["revision"],
    }


class _Intake:
    def __init__(self, keeper: Keeper, change: Change, group: dict[bytes, Report]) -> None:
        self._keeper, self._change, self._group, self._live = keeper, change, group, change.live()
        self._policy = keeper.live_classifier.scoring.policy
        self._traps = {folded_name(name) for name in keeper.settings.spam_traps.split(",")}
        self.counts: Counts = defaultdict(float)  # for the metrics
        # The keeper gets them back after the commit. If that fails, it counts afresh.
        self.quotas, keeper.quotas = keeper.quotas, Quotas(keeper.settings)
        self.quotas.catch_up(change.db, change.head.revision)

    def outcome(self, message: bytes, copies: list[Record]) -> _Outcome | BayesgateError:
        sent = self._group[message]
        try:
            _check(sent)
            return self._record(message, sent, [sent.logged.record] if sent.logged else copies)
        except (ConflictError, ForbiddenError, InvalidInputError) as refusal:
            return refusal

    def _record(self, message: bytes, sent: Report, copies: list[Record]) -> _Outcome:
        change, name, is_spam, kept = self._change, sent.reporter, sent.label == "spam", _kept_of(sent)
        tokens = kept.tokens(self._live.model.tokenizer)
        assert tokens is not None  # only a sample can have none
        before = {"spam_probability_before": _verdict(self._keeper, sent, tokens)["spam_probability"]}
        if sent.request_id and (first := reports.by_request(change.db, sent.request_id)):
            if (first.identity, first.is_spam, first.actor) != (message, is_spam, name):
                raise ConflictError(f"this request_id was used for another report, number {first.revision}")
            return _repeat_of(first) | before, tokens

        given = find_verdict(change, copies, sent.reading, name, is_spam)
        id, terms = change.next_revision, self._terms_of(sent, given, copies)
        kind, decay, notice = self._admission(sent, Source(terms.source))
        step = Step(
            id, now(), kind, name, id, message, is_spam, decay, None, terms, kept, sent.reading, tokens
        )
        first = self._repeated(step)
        if mistake := note_report(change, step, given, first.revision if first else None):
            self.counts["corrections", *mistake] += 1
        if first:
            return _repeat_of(first) | before, tokens

        status = Status.HELD if kind == Kind.HELD else self._live.effect_of(step)
        delivery = {"delivery": given.record.id} if given and given.record.recipients else {}
        shown = {"model_version": change.site.version, **before, **delivery}
        entry = change.record_message(step, shown, status=status, request_id=sent.request_id)
        if kind == Kind.REPORT:
            self.quotas.count(entry)
        self.counts["reports", sent.label, status] += 1
        return {"id": id, "status": status, **before} | ({"notice": notice} if notice else {}), tokens

    def _terms_of(self, sent: Report, given: GivenVerdict | None, copies: list[Record]) -> Terms:
        name, mends = sent.reporter, list[str]()
        source = Source.ADMIN if sent.trusted else Source.USER if name else Source.ANONYMOUS
        if source == Source.USER and sent.label == "spam" and name in self._traps:
            source = Source.TRAP
        elif sent.logged:
            mends = sent.logged.record.recipients
        elif name:
            mends = [name, *mailboxes_of(name, given, copies)]
        terms = Terms(source=source.value, mends=tuple(dict.fromkeys(mends)))
        if source in BY_USERS:
            terms.neighbours = has_neighbours(self._change.site, name) if name else None
            terms.enforce_after = self._keeper.settings.enforce_after
        return terms

    def _admission(self, sent: Report, source: Source) -> tuple[Kind, float, str | None]:
        """Whether it is learned or held, with what decay, and what its sender is to be told of that."""
        usual = self._policy.decay
        decay = sent.decay or usual
        allowed = decay if sent.trusted else max(decay, usual)
        if not self._policy.learning:
            return Kind.HELD, allowed, f"learning is off; {_KEPT}"
        if self.quotas.is_spent(source, sent.reporter):
            return Kind.HELD, allowed, f"the daily cap is reached; {_KEPT}"
        if decay < allowed and not self.quotas.allows_decay(decay):
            return Kind.REPORT, allowed, _DECAY_SPENT
        return Kind.REPORT, decay, None

    @cached_property
    def _earlier(self) -> dict[bytes | None, list[Entry]]:
        """The reports of the group's messages, newest first."""
        found = defaultdict(list)
        for entry in reports.about(self._change.db, self._group):
            found[entry.identity].append(entry)
        return found

    def _repeated(self, step: Step) -> Entry | None:
        """The earlier report to which this one adds nothing."""
        live, vote, would_wait = self._live, step.vote, step.kind == Kind.HELD
        votes = {each.report_id: each for each in live.votes_on(step.identity)}
        # Votes from tables of format 1 have the voter 0.
        has_voted = any(each.voter in (vote.voter, 0) for each in votes.values())
        if not (would_wait or has_voted or vote.source in BY_USERS):
            return None
        is_contested = False
        for entry in self._earlier[step.identity]:
            earlier, is_own = Terms.model_validate(entry.detail or {}), entry.actor == step.actor
            if not is_own or entry.status in reports.WITHDRAWN:
                # Another user's dispute leaves a vote standing. A repeat would outlive that user's revoke.
                can_overrule = is_own or Source.ADMIN in (earlier.source, vote.source)
                disputes = entry.is_spam != vote.is_spam and entry.status != Status.FORGOTTEN
                is_contested |= can_overrule and disputes
            elif entry.is_spam != vote.is_spam:
                return None
            elif entry.status == Status.HELD:
                return entry if would_wait else None
            else:
                # A report of format 1 mended nobody's mail, and a repeat of it is still a repeat.
                people = earlier.mends and step.terms.mends
                # A user's report is in the state without a vote if their standing was spent.
                is_in = entry.revision in votes or (
                    earlier.source in BY_USERS and live.lineage.holds(entry.revision, Kind.REPORT)
                )
                is_same = is_in and earlier.source in (vote.source, Source.ADMIN) and not is_contested
                is_mended = history.agrees(live.personal, people, step.reading, vote.is_spam)
                return entry if is_same and is_mended else None
        return None


def _repeat_of(first: Entry) -> Answer:
    return {"id": first.revision, "status": Status.HELD if first.status == Status.HELD else Status.DUPLICATE}


def _check(sent: Report) -> None:
    if sent.reporter in (SELF, ERASED):
        raise InvalidInputError(f"the reporter {sent.reporter} is the service's own")
    if sent.decay is not None:
        Policy.check("decay", sent.decay)
        if sent.decay < LEAST_RELAY_DECAY and not sent.trusted:
            raise ForbiddenError(f"a decay below {LEAST_RELAY_DECAY} needs the admin token")


def _kept_of(sent: Report) -> Kept:
    if sent.logged:
        return Kept(pack(sent.reading), sent.logged.keys.packed, sent.logged.keys.traits)
    return Kept(pack(sent.reading), traits=traits_of(sent.reading).pack() if sent.reporter else None)
