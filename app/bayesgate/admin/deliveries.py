"""Look deliveries up, each with the reports that were made of it."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, Final

from sqlalchemy import Connection

from bayesgate import operations as op
from bayesgate.clock import seconds_of, spelled
from bayesgate.errors import BadTableError, BayesgateError, ConflictError, InvalidInputError, NotFoundError
from bayesgate.labels import Label, label_of
from bayesgate.ledger.entries import kept_of
from bayesgate.ledger.keeper import Keeper
from bayesgate.ledger.replay import dropped_spans
from bayesgate.mail import Reading
from bayesgate.names import names_of, scopes_of
from bayesgate.odds import logit
from bayesgate.operations import Answer, performs
from bayesgate.store.queries import deliveries, tallies
from bayesgate.store.queries.deliveries import Search
from bayesgate.store.queries.ledger import Entry
from bayesgate.store.queries.reports import samples_of
from bayesgate.telemetry.delivery_log import WRITE_SECONDS
from bayesgate.telemetry.records import listed, senders_of, shown_of, spaceless, verdicts_of

MOST_COUNTED: Final = 10_000

_MOST_NAMED: Final = 10
_BRACKETED: Final = re.compile("<([^<>]*)>")
_LOG_IS_OFF: Final = "the delivery log is turned off: see BAYESGATE_DELIVERY_LOG"


@performs(op.ListDeliveries)
def list_deliveries(keeper: Keeper, asked: op.ListDeliveries) -> Answer:
    search, limit = _search_for(asked), asked.limit
    answer: Answer = dict.fromkeys(
        ("next_before", "total", "total_is_exact", "recipients", "recipient_count")
    )
    if not keeper.settings.delivery_log:
        return answer | {"deliveries": [], "notice": _LOG_IS_OFF}
    if keeper.settings.database_url:
        time.sleep(WRITE_SECONDS)  # for the other nodes to write what they have just scored
    keeper.deliveries.collect()
    with keeper.deliveries.connect() as db:
        if in_part := _is_nobodys_name(db, search.recipient):
            answer["notice"] = f"no recipient is called {search.recipient}, so these match it in part"
        most = limit if asked.before is not None else max(limit, MOST_COUNTED)
        found = list(islice(_matching(db, search, asked.before, in_part), most + 1))
    page = _with_reports(keeper, [row for row, _ in found[:limit]])
    if len(found) > limit:
        answer["next_before"] = page[-1]["id"]
    if asked.before is None:
        whose = Counter(recipient for _, recipients in found[:most] for recipient in recipients)
        answer |= {
            "total": min(len(found), most),
            "total_is_exact": len(found) <= most,
            "recipients": [
                {"recipient": name, "deliveries": n} for name, n in whose.most_common(_MOST_NAMED)
            ],
            "recipient_count": len(whose),
        }
    if not page:
        answer.pop("notice", None)
    return {"deliveries": page} | answer


@performs(op.ShowDelivery)
def find_delivery(keeper: Keeper, asked: op.ShowDelivery) -> Answer:
    answer = list_deliveries(keeper, op.ListDeliveries(id=asked.id))
    if not answer["deliveries"]:
        raise NotFoundError(answer.get("notice", f"there is no delivery {asked.id}: it may have expired"))
    delivery: dict[str, Any] = answer["deliveries"][0]
    return delivery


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
    receipts = zip(asked.ids, _report(keeper, asked.actor, asked.ids, asked.label), strict=True)
    return {
        "receipts": [
            {"delivery": id} | ({"error": str(each)} if isinstance(each, BayesgateError) else each)
            for id, each in receipts
        ]
    }


def _report(keeper: Keeper, actor: str, ids: list[int], label: Label) -> list[Answer | BayesgateError]:
    from bayesgate.ledger.intake import FromLog, Report, take  # here, since a search needs no compiled code

    if not keeper.settings.delivery_log:
        raise NotFoundError(_LOG_IS_OFF)
    keeper.deliveries.collect()
    keeper.enter_samples()
    reports: list[Report | BayesgateError] = []
    for id in ids:
        try:
            row, keys = _with_keys(keeper, id)
            reports.append(Report(_reading_of(row), label, actor, trusted=True, logged=FromLog(row, keys)))
        except (ConflictError, NotFoundError) as refusal:
            reports.append(refusal)
    receipts = iter(take(keeper, [each for each in reports if isinstance(each, Report)]))
    return [next(receipts) if isinstance(each, Report) else each for each in reports]


def _with_keys(keeper: Keeper, id: int) -> tuple[Any, deliveries.Keys]:
    """Mail that was clearly good has keys only if it is one of the samples."""
    with keeper.deliveries.connect() as db:
        row = next(deliveries.candidates(db, Search(id=id)), None)
        if row is None:
            raise NotFoundError(f"there is no delivery {id}: it may have expired")
        if keys := deliveries.keys_of(db, id):
            return row, keys
    with keeper.store.database.connect() as db:
        sample = samples_of(db, [id]).get(id)
        if sample and sample.identity and (kept := kept_of(db, sample.revision)) and kept.keys:
            return row, deliveries.Keys(sample.identity, kept.keys, b"")
    raise ConflictError(
        f"delivery {id} cannot be reported from the log, which has no keys of it. They are kept only while "
        "self-learning is on, for the latest incoming mail that was not clearly good. Report the message"
    )


def _reading_of(row: Any) -> Reading:
    shown = listed(row)
    return Reading(
        sender=shown["from"].encode(),
        subject=shown["subject"].encode(),
        message_id=shown["message_id"].encode(),
        address=shown["sender"].encode(),
        authentication=(shown["authentication"] or "").encode(),
        list_id=shown["list_id"].encode(),
        headers=b"list-id:" * bool(shown["list_id"]),
    )


def _search_for(asked: op.ListDeliveries) -> Search:
    typed = {name: getattr(asked, name) for name in Search._fields}
    typed |= {"since": seconds_of(asked.since), "until": seconds_of(asked.until)}
    given: dict[str, Any] = {
        name: value.strip() if isinstance(value, str) else value for name, value in typed.items()
    }
    given = {name: value for name, value in given.items() if value not in (None, "")}
    for name, value in given.items():
        if name in ("recipient", "sender", "message_id") and (bracketed := _BRACKETED.search(value)):
            value = bracketed[1]
        if name in ("recipient", "sender", "user"):
            value = spaceless(value).removeprefix("*").lstrip("@.").removesuffix("@") or "@"
        elif name in ("min_score", "max_score"):
            value = logit(value)
        elif name == "subject":
            value = "".join(c if c.isprintable() else " " for c in value.casefold())
        elif isinstance(value, str) and not value.isprintable():
            raise InvalidInputError(f"{name} holds a character that cannot be printed")
        given[name] = value
    return Search(**given)


def _matching(
    db: Connection, search: Search, before: int | None, in_part: bool
) -> Iterator[tuple[Any, list[str]]]:
    """Each row, with those of its recipients for whom it matches."""
    for row in deliveries.candidates(db, search, before=before):
        if not (_is_from(row, search.sender) and _is_by(row, search.user)):
            continue
        everyone = recipients = row.recipients.split()
        if wanted := search.recipient:
            recipients = [each for each in everyone if wanted in (each if in_part else scopes_of(each))]
        if len(everyone) > 1 and (search.action or search.would_be):
            verdicts = verdicts_of(row)
            recipients = [each for each in recipients if _got(verdicts[each], search)]
        elif not _got(row, search):
            continue
        if recipients or not (everyone or wanted):
            yield row, recipients


def _got(verdict: Any, search: Search) -> bool:
    return search.action in (None, verdict.action) and search.would_be in (None, verdict.would_be)


def _is_from(row: Any, wanted: str | None) -> bool:
    if wanted is None or _is_one_word(wanted):
        return True
    address, envelope_sender, name = senders_of(row)
    return wanted in scopes_of(address, envelope_sender) or wanted in name


def _is_by(row: Any, wanted: str | None) -> bool:
    """A login may have a domain or none."""
    login = wanted and spaceless(shown_of(row).user)
    return wanted is None or bool(login and (wanted in scopes_of(login) or login in names_of(wanted)))


def _is_nobodys_name(db: Connection, wanted: str | None) -> bool:
    """Whether it can only be meant as part of one, as `maria` is of `maria.garcia`."""
    if not (wanted and _is_one_word(wanted)):
        return False
    rows = islice(deliveries.candidates(db, Search(recipient=wanted)), MOST_COUNTED)
    return not any(wanted in scopes_of(*row.recipients.split()) for row in rows)


def _is_one_word(wanted: str) -> bool:
    return "@" not in wanted and "." not in wanted


def _with_reports(keeper: Keeper, rows: Sequence[Any]) -> list[dict[str, Any]]:
    keeper.enter_samples()
    reports, ids = defaultdict(list), [row.id for row in rows]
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
        listed(row) | {"reports": reports[row.id], "self_learned": _learned_as(keeper, samples.get(row.id))}
        for row in rows
    ]


def _learned_as(keeper: Keeper, sample: Entry | None) -> Label | None:
    with suppress(BadTableError):  # the log must be readable with a damaged table
        if sample and (message := keeper.current()[0].taught.get(sample.identity or b"")):
            return None if message.by_people else label_of(message.is_spam)
    return None
