"""Find the verdict that a reported message really got, and note whether the report contradicts it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from bayesgate.ledger.change import Change
from bayesgate.ledger.entries import Step
from bayesgate.mail import Reading
from bayesgate.names import names_of
from bayesgate.store.queries import tallies
from bayesgate.store.queries.deliveries import MOST_COPIES
from bayesgate.store.queries.ledger import Kind
from bayesgate.store.schema import ReportedVerdict
from bayesgate.telemetry.records import Record, checksum_of

Mistake = tuple[str, str]  # the version that made it, and its kind


class GivenVerdict(NamedTuple):
    record: Record
    flagged: bool  # for the reporter; or would have been, if mail were acted on
    reports: list[ReportedVerdict]  # the earlier ones that stand


def find_verdict(
    change: Change, copies: Sequence[Record], reading: Reading, reporter: str, is_spam: bool
) -> GivenVerdict | None:
    """Of the logged copies of a message, the one that most likely went to `reporter`."""
    if not copies:
        return None
    checksum = checksum_of(reading.text)
    found = {}
    for copy in [each for each in copies if each.text_checksum == checksum] or copies:
        mailbox = next((each for each in copy.recipients if reporter in names_of(each)), reporter)
        found[copy.id] = GivenVerdict(copy, copy.flagged_for(mailbox), [])
    for report in (*tallies.standing_about(change.db, found), *change.reported_verdicts):
        if report.verdict_id in found:
            found[report.verdict_id].reports.append(report)
    return _likeliest(found, reporter, is_spam)


def _likeliest(found: dict[int, GivenVerdict], reporter: str, is_spam: bool) -> GivenVerdict:
    copies = list(found.values())
    own = {each.verdict_id: each for copy in copies for each in copy.reports if each.reporter == reporter}
    if own:
        # Somebody with a name is repeating themselves. With none it may be another person, with a copy
        # that was out when the first report came.
        first = min(each.at for each in own.values())
        was_spam = {found[id].flagged != bool(each.mistake) for id, each in own.items()}
        is_another = not reporter and was_spam == {is_spam}
        others = [copy for copy in copies if is_another and not copy.reports and copy.record.at < first]
        copies = others or [found[id] for id in own]

    def likelihood(copy: GivenVerdict) -> tuple[Any, ...]:
        recipients = copy.record.recipients
        is_theirs = any(reporter in (each, each.partition("@")[0]) for each in recipients)
        return is_theirs, not copy.reports, copy.flagged != is_spam, bool(recipients), copy.record.id

    return max(copies, key=likelihood)


def mailboxes_of(reporter: str, given: GivenVerdict | None, copies: Sequence[Record]) -> list[str]:
    """A reporter is often a login, or gets mail through an alias: the one address that all copies went to."""
    own = [each for each in given.record.recipients if reporter in names_of(each)] if given else []
    everyone = list({recipient for copy in copies for recipient in copy.recipients})
    return own or (everyone if len(everyone) == 1 and len(copies) < MOST_COPIES else [])


def note_report(
    change: Change, step: Step, given: GivenVerdict | None, repeats: int | None
) -> Mistake | None:
    """Put a report into the figures. Gives the mistake, unless that was reported before.

    One that `repeats` the report of that id counts only if it is about another copy of the message.
    """
    if repeats and (given is None or any(each.report_id == repeats for each in given.reports)):
        return None
    held = step.kind == Kind.HELD and not repeats
    row = ReportedVerdict(repeats or step.report_id, 0, step.actor, step.at, change.site.version, held)
    mistake = None
    if given:
        record, flagged, earlier = given
        kind = None if flagged == step.is_spam else "false_positive" if flagged else "false_negative"
        row = row._replace(
            verdict_id=record.id, given_at=record.at, given_by=record.model_version, mistake=kind
        )
        if kind and not any(each.mistake for each in earlier):
            mistake = record.model_version, kind
    change.reported_verdicts.append(row)
    return mistake
