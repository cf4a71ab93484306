"""Read and rewrite rows that are otherwise never changed, to erase a person from them.

What reads uses only columns that every format has, so that it can search a backup too.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, delete, select, update

from bayesgate.names import ERASED
from bayesgate.store.queries.ledger import SAMPLE_KINDS
from bayesgate.store.schema import ledger, readings, reported_verdicts


def entries(db: Connection) -> Sequence[Any]:
    """Oldest first, less the samples, which name nobody."""
    names = "revision", "kind", "actor", "report_id", "identity", "request_id", "detail"
    query = select(*(ledger.c[name] for name in names))
    return db.execute(query.where(ledger.c.kind.not_in(SAMPLE_KINDS)).order_by(ledger.c.revision)).all()


def texts(db: Connection) -> Iterator[tuple[int, bytes]]:
    """Each report's id and packed reading."""
    query = select(readings.c.report_id, readings.c.content).where(readings.c.content != b"")
    query, last = query.order_by(readings.c.report_id).limit(500), 0
    while page := db.execute(query.where(readings.c.report_id > last)).all():
        yield from ((id, content) for id, content in page)
        last = page[-1].report_id


def samples_of(db: Connection, deliveries: Collection[int]) -> set[int]:
    query = select(ledger.c.revision, ledger.c.delivery).where(ledger.c.delivery.is_not(None))
    return {revision for revision, delivery in db.execute(query) if delivery in deliveries}


def amend_entry(db: Connection, revision: int, columns: dict[str, Any]) -> None:
    db.execute(update(ledger).where(ledger.c.revision == revision).values(columns))


def amend_kept(db: Connection, report_id: int, columns: dict[str, Any]) -> None:
    db.execute(update(readings).where(readings.c.report_id == report_id).values(columns))


def blank(db: Connection, messages: Collection[int]) -> None:
    """The entries of these reports and samples stay, so that a version which holds them is known."""
    if ids := [{"id": id} for id in messages]:
        nobodys = update(ledger).values(
            actor=ERASED, identity=None, request_id=None, delivery=None, detail={}
        )
        db.execute(nobodys.where(ledger.c.revision == bindparam("id")), ids)
        db.execute(delete(readings).where(readings.c.report_id == bindparam("id")), ids)


def rename_reporters(db: Connection, is_theirs: Callable[[str], bool]) -> None:
    reporter = reported_verdicts.c.reporter
    names = list(filter(is_theirs, db.scalars(select(reporter).distinct())))
    db.execute(update(reported_verdicts).where(reporter.in_(names)).values(reporter=ERASED))
