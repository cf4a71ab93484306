"""Read and prune the ledger's entries of who wrote to whom.

An entry's actor is the login, and its identity the address under which they wrote. Format 2 kept no address.
"""

from collections.abc import Collection, Iterator

from sqlalchemy import Connection, bindparam, delete, select

from bayesgate.store.queries.ledger import Entry, Kind
from bayesgate.store.schema import ledger

_ENTRIES = select(ledger).where(ledger.c.kind == Kind.CORRESPONDENTS).order_by(ledger.c.revision)


def between(db: Connection, first: int, last: int) -> Iterator[Entry]:
    """Those that were not revoked, oldest first."""
    query = _ENTRIES.where(ledger.c.revision.between(first, last), ledger.c.revoked_in.is_(None))
    return (Entry(*row) for row in db.execute(query))


def older_than(db: Connection, moment: float) -> list[Entry]:
    return [Entry(*row) for row in db.execute(_ENTRIES.where(ledger.c.at < moment))]


def drop(db: Connection, revisions: Collection[int]) -> None:
    if revisions:
        spent = delete(ledger).where(ledger.c.revision == bindparam("spent"))
        db.execute(spent, [{"spent": revision} for revision in revisions])
