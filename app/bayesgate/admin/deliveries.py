"""Look deliveries up, each with the reports that were made of it."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, Final

from sqlalchemy import Connection

from bayesgate import operations as op
from bayesgate.clock import seconds_of, spelled
from bayesgate.errors import InvalidInputError, NotFoundError
from bayesgate.labels import label_of
from bayesgate.ledger.keeper import Keeper
from bayesgate.ledger.replay import dropped_spans
from bayesgate.names import names_of, scopes_of
from bayesgate.odds import logit
from bayesgate.operations import Answer, performs
from bayesgate.store.queries import deliveries, tallies
from bayesgate.store.queries.deliveries import Search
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
    reports = defaultdict(list)
    with keeper.store.database.connect() as db:
        for report in tallies.reports_about(db, [row.id for row in rows], dropped_spans(db)):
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
    return [listed(row) | {"reports": reports[row.id]} for row in rows]
