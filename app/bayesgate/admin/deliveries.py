"""Look deliveries up, each with the reports that were made of it."""

import re
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Final

from bayesgate import operations as op
from bayesgate.clock import seconds_of, spelled
from bayesgate.errors import InvalidInputError, NotFoundError
from bayesgate.labels import label_of
from bayesgate.ledger.keeper import Keeper
from bayesgate.names import folded_name
from bayesgate.operations import Answer, performs
from bayesgate.store.queries import deliveries, tallies
from bayesgate.store.queries.deliveries import Search
from bayesgate.telemetry.delivery_log import WRITE_SECONDS
from bayesgate.telemetry.records import listed

_BRACKETED: Final = re.compile("<([^<>]*)>")
_LOG_IS_OFF: Final = "the delivery log is turned off: see BAYESGATE_DELIVERY_LOG"


@performs(op.ListDeliveries)
def list_deliveries(keeper: Keeper, asked: op.ListDeliveries) -> Answer:
    search, limit = _search_for(asked), asked.limit
    if not keeper.settings.delivery_log:
        return {"deliveries": [], "next_before": None, "notice": _LOG_IS_OFF}
    if keeper.settings.database_url:
        time.sleep(WRITE_SECONDS)  # for the other nodes to write what they have just scored
    keeper.deliveries.collect()
    with keeper.deliveries.connect() as db:
        rows = deliveries.newest(db, search, before=asked.before, limit=limit + 1)
    page = _with_reports(keeper, rows[:limit])
    return {"deliveries": page, "next_before": page[-1]["id"] if len(rows) > limit else None}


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
        if name in ("recipient", "sender"):
            value = folded_name(value)
        elif name == "subject":
            value = "".join(c if c.isprintable() else " " for c in value.casefold())
        elif isinstance(value, str) and not value.isprintable():
            raise InvalidInputError(f"{name} holds a character that cannot be printed")
        given[name] = value
    return Search(**given)


def _with_reports(keeper: Keeper, rows: Sequence[Any]) -> list[dict[str, Any]]:
    reports = defaultdict(list)
    with keeper.store.database.connect() as db:
        for report in tallies.reports_about(db, [row.id for row in rows]):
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
