"""Look deliveries up, each with the reports that were made of it."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, Final

from sqlalchemy import ColumnElement, or_

from bayesgate import operations as op
from bayesgate.clock import seconds_of, spelled
from bayesgate.errors import BadTableError, BayesgateError, ConflictError, InvalidInputError, NotFoundError
from bayesgate.labels import Label, label_of
from bayesgate.ledger.entries import kept_of
from bayesgate.ledger.intake import FromLog, Report, take
from bayesgate.ledger.keeper import Keeper
from bayesgate.ledger.replay import dropped_spans
from bayesgate.names import names_of, scopes_of
from bayesgate.odds import logit
from bayesgate.operations import Answer, performs
from bayesgate.senders.rule_lists import unbracketed
from bayesgate.store.queries import deliveries, tallies
from bayesgate.store.queries.deliveries import LOG_ODDS, column
from bayesgate.store.queries.reports import samples_of
from bayesgate.store.schema import Entry
from bayesgate.telemetry.delivery_log import WRITE_SECONDS
from bayesgate.telemetry.records import OwnVerdict, Record, spaceless

MOST_COUNTED: Final = 10_000

_MOST_NAMED: Final = 10
_BEFORE_A_WORD: Final = ' @.-_"(\u2423'
_LOG_IS_OFF: Final = "the delivery log is turned off: see BAYESGATE_DELIVERY_LOG"


@performs(op.ListDeliveries)
def list_deliveries(keeper: Keeper, asked: op.ListDeliveries) -> Answer:
    answer = dict.fromkeys(("next_before", "total", "total_is_exact", "recipients", "recipient_count"))
    if not keeper.settings.delivery_log:
        return answer | {"deliveries": [], "notice": _LOG_IS_OFF}
    if keeper.settings.database_url:
        time.sleep(WRITE_SECONDS)  # for the other nodes to write what they have just scored
    keeper.deliveries.collect()
    wanted, limit = _name_in(asked.recipient), asked.limit
    in_part = _is_nobodys_name(keeper, wanted)
    most = limit if asked.before is not None else max(limit, MOST_COUNTED)
    found = list(islice(_matching(keeper, asked, in_part), most + 1))
    page = _with_reports(keeper, [Record.of(row) for row, _ in found[:limit]])
    if page and in_part:
        answer["notice"] = f"no recipient is called {wanted}, so these match it in part"
    if len(found) > limit:
        answer["next_before"] = page[-1]["id"]
    if asked.before is None:
        whose = Counter(recipient for _, recipients in found[:most] for recipient in recipients)
        named = [{"recipient": name, "deliveries": n} for name, n in whose.most_common(_MOST_NAMED)]
        answer |= {"total": min(len(found), most), "total_is_exact": len(found) <= most}
        answer |= {"recipients": named, "recipient_count": len(whose)}
    return {"deliveries": page} | answer


@performs(op.ShowDelivery)
def find_delivery(keeper: Keeper, asked: op.ShowDelivery) -> Answer:
    return _with_reports(keeper, [record_of(keeper, asked.id)])[0]


def record_of(keeper: Keeper, id: int) -> Record:
    if not (record := keeper.deliveries.with_ids([id]).get(id)):
        expired = f"there is no delivery {id}: it may have expired"
        raise NotFoundError(expired if keeper.settings.delivery_log else _LOG_IS_OFF)
    return record


@performs(op.ReportDelivery)
def report_delivery(keeper: Keeper, asked: op.ReportDelivery) -> Answer:
    [receipt] = _report(keeper, asked.actor, [asked.id], asked.label)
    if isinstance(receipt, BayesgateError):
        raise receipt
    return {"delivery": asked.id} | receipt


@performs(op.ReportDeliveries)
def report_deliveries(keeper: Keeper, asked: op.ReportDeliveries) -> Answer:
    if not all(0 <= id < 2**63 for id in asked.ids):
        raise InvalidInputError("ids: one is out of range")
    receipts = _report(keeper, asked.actor, asked.ids, asked.label)
    shown = ({"error": str(each)} if isinstance(each, BayesgateError) else each for each in receipts)
    return {"receipts": [{"delivery": id} | each for id, each in zip(asked.ids, shown, strict=True)]}


def _report(keeper: Keeper, actor: str, ids: list[int], label: Label) -> list[Answer | BayesgateError]:
    if not keeper.settings.delivery_log:
        raise NotFoundError(_LOG_IS_OFF)
    keeper.deliveries.collect()
    keeper.enter_samples()
    reports: list[Report | BayesgateError] = []
    for id in ids:
        try:
            logged = FromLog(record := record_of(keeper, id), _keys_of(keeper, id))
            reports.append(Report(record.reading(), label, actor, trusted=True, logged=logged))
        except (ConflictError, NotFoundError) as refusal:
            reports.append(refusal)
    return take(keeper, reports)


def _keys_of(keeper: Keeper, id: int) -> deliveries.Keys:
    """Mail that was clearly good has keys only if it is one of the samples."""
    with keeper.deliveries.connect() as db:
        if keys := deliveries.keys_of(db, id):
            return keys
    with keeper.store.database.connect() as db:
        sample = samples_of(db, [id]).get(id)
        if sample and sample.identity and (kept := kept_of(db, sample.revision)) and kept.keys:
            return deliveries.Keys(sample.identity, kept.keys, b"")
    raise ConflictError(
        f"delivery {id} cannot be reported from the log, which has no keys of it. They are kept only while "
        "self-learning is on, for the latest incoming mail that was not clearly good. Report the message"
    )


def _matching(keeper: Keeper, asked: op.ListDeliveries, in_part: bool) -> Iterator[tuple[Any, list[str]]]:
    """Each row, with those of its recipients for whom it matches. Names go as they do in rules."""
    recipient, sender, user = map(_name_in, (asked.recipient, asked.sender, asked.user))
    named = *_holds(column.recipients, recipient), *_holds(column.senders, sender)
    for row in keeper.deliveries.rows(*_conditions(keeper, asked), *named):
        if (sender and not _is_from(row, sender)) or (user and not _is_by(Record.of(row), user)):
            continue
        names = everyone = row.recipients.split()
        if recipient:
            names = [each for each in names if recipient in (each if in_part else scopes_of(each))]
        if len(everyone) > 1 and (asked.action or asked.would_be):
            record = Record.of(row)
            names = [each for each in names if _got(record.verdict_for(each), asked)]
        if names or not (everyone or recipient):
            yield row, names


def _got(verdict: OwnVerdict, asked: op.ListDeliveries) -> bool:
    return asked.action in (None, verdict.action) and asked.would_be in (None, verdict.would_be)


def _conditions(keeper: Keeper, asked: op.ListDeliveries) -> Iterator[ColumnElement[bool]]:
    """What the database can check. An action may be that of only one of several recipients."""
    log_odds = LOG_ODDS[bool(keeper.settings.database_url)]
    for own, wanted in ((column.action, asked.action), (column.would_be, asked.would_be)):
        if wanted:
            yield (own == wanted) | column.recipients.like(" % % ")
    if asked.id is not None:
        yield column.id == asked.id
    if asked.before is not None:
        yield column.id < asked.before
    if queue_id := _printable("queue_id", asked.queue_id):
        yield column.queue_id == queue_id
    if message_id := unbracketed(_printable("message_id", asked.message_id)):
        yield column.message_id.in_((message_id, f"<{message_id}>"))
    if _name_in(asked.user):
        yield column.recipients == "  "  # outgoing mail has none
    for word in "".join(c if c.isprintable() else " " for c in (asked.subject or "").casefold()).split():
        yield column.subject.contains(word, autoescape=True)
    if asked.since:
        yield column.at >= seconds_of(asked.since)
    if asked.until:
        yield column.at <= seconds_of(asked.until)
    if asked.min_score is not None:
        yield log_odds >= logit(asked.min_score)
    if asked.max_score is not None:
        yield log_odds <= logit(asked.max_score)


def _holds(names: ColumnElement[str], wanted: str) -> Iterator[ColumnElement[bool]]:
    """Each part of `wanted` is there, and a Latin one begins a word."""
    for part in filter(None, wanted.split("@")):
        yield names.contains(part, autoescape=True)  # a quick test that most rows fail
        if part.isascii():
            yield or_(*(names.contains(start + part, autoescape=True) for start in _BEFORE_A_WORD))


def _printable(name: str, typed: str | None) -> str:
    if not (typed := (typed or "").strip()).isprintable():
        raise InvalidInputError(f"{name} holds a character that cannot be printed")
    return typed


def _name_in(typed: str | None) -> str:
    """As the log spells it. Empty if none was typed."""
    if not (typed := (typed or "").strip()):
        return ""
    return spaceless(unbracketed(typed)).removeprefix("*").lstrip("@.").removesuffix("@") or "@"


def _is_from(row: Any, wanted: str) -> bool:
    _, *addresses, name = row.senders.split(" ")
    return _is_one_word(wanted) or wanted in scopes_of(*addresses) or wanted in name


def _is_by(record: Record, wanted: str) -> bool:
    """A login may have a domain or none."""
    login = spaceless(record.user)
    return bool(login) and (wanted in scopes_of(login) or login in names_of(wanted))


def _is_nobodys_name(keeper: Keeper, wanted: str) -> bool:
    """Whether it can only be meant as part of one, as `maria` is of `maria.garcia`."""
    similar = islice(keeper.deliveries.rows(*_holds(column.recipients, wanted)), MOST_COUNTED)
    is_a_word = bool(wanted) and _is_one_word(wanted)
    return is_a_word and not any(wanted in scopes_of(*row.recipients.split()) for row in similar)


def _is_one_word(wanted: str) -> bool:
    return "@" not in wanted and "." not in wanted


def _with_reports(keeper: Keeper, records: Sequence[Record]) -> list[Answer]:
    keeper.enter_samples()
    reports, ids = defaultdict(list), [each.id for each in records]
    with keeper.store.database.connect() as db:
        samples = samples_of(db, ids)
        for report in tallies.reports_about(db, ids, dropped_spans(db)):
            reports[report.verdict_id].append(
                {
                    "id": report.report_id,
                    "at": spelled(report.at),
                    "reporter": report.reporter,
                    "label": label_of(report.is_spam),
                    "status": report.status,
                    "mistake": report.mistake,
                }
            )
    return [
        each.listed() | {"reports": reports[id], "self_learned": _learned_as(keeper, samples.get(id))}
        for id, each in zip(ids, records, strict=True)
    ]


def _learned_as(keeper: Keeper, sample: Entry | None) -> Label | None:
    with suppress(BadTableError):  # the log must be readable with a damaged table
        if sample and (message := keeper.current()[0].taught.get(sample.identity or b"")):
            return None if message.by_people else label_of(message.is_spam)
    return None
