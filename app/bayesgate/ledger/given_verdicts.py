"""Find the verdict that a reported message really got, and note whether the report contradicts it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection

from bayesgate.clock import now
from bayesgate.ledger.change import Change
from bayesgate.mail.reading import Reading
from bayesgate.names import names_of
from bayesgate.store.queries import tallies
from bayesgate.store.queries.deliveries import MOST_COPIES
from bayesgate.store.queries.tallies import NO_VERDICT, ReportedVerdict
from bayesgate.telemetry.delivery_log import DeliveryLog
from bayesgate.telemetry.records import Record, checksum_of, key_of, name_of


class GivenVerdict(NamedTuple):
    id: int
    at: float
    delivery: int | None  # its id, if it is listed in the delivery log
    recipients: tuple[str, ...]  # folded
    sole_recipient: str  # if every copy of the message went to this one address, else empty
    model_version: str
    flagged: bool  # or would have been, if mail were acted on
    reports: tuple[ReportedVerdict, ...]  # the earlier ones that stand


class Mistake(NamedTuple):
    version: str
    kind: str


def find_verdict(
    log: DeliveryLog, db: Connection, reading: Reading, identity: bytes, reporter: str, is_spam: bool
) -> GivenVerdict | None:
    """Of several copies of the message, the one that most likely went to `reporter`."""
    keys = key_of(name_of(reading.message_id, reading.address, reading.subject)), key_of(identity)
    [found] = log.copies([(keys, reporter)])
    if not found:
        return None
    everyone = {recipient for row in found for recipient in row.recipients}
    sole_recipient = everyone.pop() if len(everyone) == 1 and len(found) < MOST_COPIES else ""
    checksum = checksum_of(reading.text)
    found = [row for row in found if row.text_checksum == checksum] or found
    return _likeliest(verdicts_in(db, found, reporter, sole_recipient), reporter, is_spam)


def verdicts_in(
    db: Connection, rows: Sequence[Record], reporter: str, sole_recipient: str = ""
) -> list[GivenVerdict]:
    """Of rows of the delivery log, as `reporter` got them."""
    reports: dict[int, list[ReportedVerdict]] = {row.id: [] for row in rows}
    for report in tallies.standing_about(db, reports):
        reports[report.verdict_id].append(report)
    verdicts = []
    for row in rows:
        recipients = tuple(row.recipients)
        own = next((each for each in recipients if reporter in names_of(each)), reporter)
        verdicts.append(
            GivenVerdict(
                row.id,
                row.at,
                row.id if recipients else None,
                recipients,
                sole_recipient,
                row.model_version,
                row.flagged_for(own),
                tuple(reports[row.id]),
            )
        )
    return verdicts


def _likeliest(copies: list[GivenVerdict], reporter: str, is_spam: bool) -> GivenVerdict:
    own = {copy.id: each for copy in copies for each in copy.reports if each.reporter == reporter}
    if own:
        # Somebody with a name is repeating themselves. With none it may be another person, with a copy
        # that was out when the first report came.
        first = min(each.at for each in own.values())
        was_spam = {copy.flagged != bool(own[copy.id].mistake) for copy in copies if copy.id in own}
        is_another = not reporter and was_spam == {is_spam}
        others = [copy for copy in copies if is_another and not copy.reports and copy.at < first]
        copies = others or [copy for copy in copies if copy.id in own]

    def likelihood(copy: GivenVerdict) -> tuple[Any, ...]:
        logins = (recipient.partition("@")[0] for recipient in copy.recipients)
        is_theirs = reporter in copy.recipients or reporter in logins
        return is_theirs, not copy.reports, copy.flagged != is_spam, bool(copy.delivery), copy.id

    return max(copies, key=likelihood)


def note_report(
    change: Change,
    report_id: int,
    reporter: str,
    is_spam: bool,
    given: GivenVerdict | None,
    *,
    held: bool,
    repeats: bool = False,
) -> Mistake | None:
    """Put a report into the figures. Gives the mistake, unless that was reported before.

    One that `repeats` the report `report_id` counts only if it is about another copy of the message.
    """
    if repeats and (given is None or tallies.holds(change.db, report_id, given.id)):
        return None
    row = ReportedVerdict(report_id, NO_VERDICT, reporter, now(), change.site.version, held)
    mistake = None
    if given:
        kind = None if given.flagged == is_spam else "false_negative" if is_spam else "false_positive"
        row = row._replace(verdict_id=given.id, given_at=given.at, given_by=given.model_version, mistake=kind)
        if kind and not any(each.mistake for each in given.reports):
            mistake = Mistake(given.model_version, kind)
    tallies.add(change.db, row)
    change.unlogged = True
    return mistake
