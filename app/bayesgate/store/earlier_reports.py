"""Find the reports that a new one may only be repeating."""

from typing import Final

from sqlalchemy import Connection, bindparam, select

from bayesgate.store.ledger import REPORT_KINDS, Entry
from bayesgate.store.prepared import Prepared
from bayesgate.store.schema import ledger

_ENTRIES: Final = select(*(ledger.c[name] for name in Entry._fields))
_ABOUT_MESSAGE: Final = Prepared(_ENTRIES.where(ledger.c.identity == bindparam("identity")))
_BY_REQUEST: Final = Prepared(_ENTRIES.where(ledger.c.request_id == bindparam("request_id")))


def about(db: Connection, identity: bytes) -> list[Entry]:
    """Every report of one message, oldest first."""
    entries = (Entry(*row) for row in _ABOUT_MESSAGE.rows(db, identity=identity))
    return sorted(entry for entry in entries if entry.kind in REPORT_KINDS)


def by_request(db: Connection, request_id: str) -> Entry | None:
    return next((Entry(*row) for row in _BY_REQUEST.rows(db, request_id=request_id)), None)
