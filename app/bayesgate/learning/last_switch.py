"""Guard a switch against one that its caller has not seen. A save counts: it moves the way back too."""

from sqlalchemy import Connection

from bayesgate.clock import spelled
from bayesgate.errors import ConflictError
from bayesgate.store import spans
from bayesgate.store.ledger import Entry, Kind


def last_switch(db: Connection) -> Entry | None:
    return spans.last_of(db, (Kind.ACTIVATE, Kind.ROLLBACK, Kind.SAVE))


def revision_of_last_switch(db: Connection) -> int:
    """0 if there has been none."""
    last = last_switch(db)
    return last.revision if last else 0


def require_last_switch(db: Connection, expected: int | None) -> None:
    if expected is None or expected == revision_of_last_switch(db):
        return
    last = last_switch(db)
    if last is None:
        raise ConflictError("nothing was changed: this store has had no switch yet", {"last_switch": 0})
    detail = last.detail or {}
    deed = {
        Kind.ACTIVATE: "already activated {to} in place of {from}",
        Kind.ROLLBACK: "already rolled back from {from} to {to}",
        Kind.SAVE: "saved {version} in the meantime",
    }[Kind(last.kind)].format_map(detail)
    raise ConflictError(
        f"nothing was changed: {last.actor} {deed}, at {spelled(int(last.at))} (revision {last.revision})",
        {"last_switch": last.revision},
    )
