"""Read from the ledger what the feedback token and the service itself have taught of late."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import Connection, Text, cast, select

from bayesgate.store.ledger import Kind
from bayesgate.store.schema import ledger


class Use(NamedTuple):
    at: float
    source: str
    reporter: str
    decay: float | None


def since(db: Connection, *, after: int, moment: float) -> Iterator[Use]:
    """Oldest first. Revoked reports count too, or a revoke would hand their sender a new allowance."""
    query = select(ledger.c.at, ledger.c.detail, ledger.c.actor, ledger.c.decay).order_by(ledger.c.revision)
    query = query.where(ledger.c.kind == Kind.REPORT, ledger.c.revision > after, ledger.c.at > moment)
    # Sifted as text: PostgreSQL cannot look into JSON that holds characters which its encoding lacks.
    rows = db.execute(query.where(cast(ledger.c.detail, Text).contains('"by"')))
    return (Use(at, detail["by"], actor, decay) for at, detail, actor, decay in rows if "by" in detail)
