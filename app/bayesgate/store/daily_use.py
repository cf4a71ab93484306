"""Read from the ledger what the feedback token and the service itself have taught of late."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import Connection, select

from bayesgate.store.ledger import Kind
from bayesgate.store.schema import ledger


class Use(NamedTuple):
    at: float
    source: str
    reporter: str
    decay: float | None


def since(db: Connection, *, after: int, moment: float) -> Iterator[Use]:
    """Oldest first. Revoked reports count too, or a revoke would hand their sender a new allowance."""
    source = ledger.c.detail["by"].as_string()
    query = select(ledger.c.at, source, ledger.c.actor, ledger.c.decay).order_by(ledger.c.revision)
    query = query.where(ledger.c.kind == Kind.REPORT, ledger.c.revision > after, ledger.c.at > moment)
    return (Use(*row) for row in db.execute(query.where(source.is_not(None))))
