"""Read and prune the ledger's entries of who wrote to whom."""

from collections.abc import Iterator

from sqlalchemy import Connection, delete, select

from bayesgate.store.queries.ledger import Kind
from bayesgate.store.schema import ledger


def between(db: Connection, first: int, last: int) -> Iterator[tuple[int, float, list[str]]]:
    """The revision, time and hashed pairs of each entry that was not revoked, oldest first."""
    query = select(ledger.c.revision, ledger.c.at, ledger.c.detail).order_by(ledger.c.revision)
    query = query.where(ledger.c.kind == Kind.CORRESPONDENTS, ledger.c.revision.between(first, last))
    for revision, at, detail in db.execute(query.where(ledger.c.revoked_in.is_(None))):
        yield revision, at, detail["keys"]


def drop_before(db: Connection, revision: int, moment: float) -> None:
    """Young entries stay, since a revoke may make room for them again."""
    is_spent = (ledger.c.revision < revision) & (ledger.c.at < moment)
    db.execute(delete(ledger).where(ledger.c.kind == Kind.CORRESPONDENTS, is_spent))
