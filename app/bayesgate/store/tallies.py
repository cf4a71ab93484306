"""Hourly counts for each version, to which every node adds its own."""

from collections import Counter
from collections.abc import Mapping

from sqlalchemy import Connection, delete, select

from bayesgate.store import reported_verdicts
from bayesgate.store.database import upsert_into
from bayesgate.store.reported_verdicts import TallyKey
from bayesgate.store.schema import tallies


def add(db: Connection, counts: Mapping[TallyKey, int]) -> None:
    statement = upsert_into(db, tallies)
    summing = statement.on_conflict_do_update(
        index_elements=tallies.primary_key, set_={"total": tallies.c.total + statement.excluded.total}
    )
    # Sorted, so that two nodes lock the same rows in the same order.
    rows = [(*key, total) for key, total in sorted(counts.items())]
    db.execute(summing, [dict(zip(tallies.c.keys(), row, strict=True)) for row in rows])


def since(db: Connection, moment: float) -> Counter[TallyKey]:
    rows = db.execute(select(tallies).where(tallies.c.hour >= moment).order_by(tallies.c.hour))
    counts = Counter({(hour, version, name): total for hour, version, name, total in rows})
    return counts + reported_verdicts.counted_since(db, moment)


def drop_before(db: Connection, moment: float) -> None:
    """Also add in the reports that have left the ledger, so that their rows need not be kept."""
    if settled := reported_verdicts.take_settled(db):
        add(db, settled)
    db.execute(delete(tallies).where(tallies.c.hour < moment))
