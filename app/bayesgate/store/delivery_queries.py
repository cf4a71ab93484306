"""Search the delivery log by what an operator knows of a message."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Column, ColumnElement, Connection, or_, select

from bayesgate.store.deliveries import deliveries


class Search(NamedTuple):
    """None leaves a field free. Addresses and the subject are folded."""

    id: int | None = None
    recipient: str | None = None
    sender: str | None = None
    message_id: str | None = None  # without its brackets
    queue_id: str | None = None
    subject: str | None = None
    action: str | None = None
    would_be: str | None = None
    since: float | None = None
    until: float | None = None

    def conditions(self) -> list[ColumnElement[bool]]:
        column = deliveries.c
        tests = [
            column[name] == value
            for name in ("id", "queue_id", "action", "would_be")
            if (value := getattr(self, name)) is not None
        ]
        for addresses, wanted in ((column.recipients, self.recipient), (column.senders, self.sender)):
            if wanted is not None:
                tests += _holds_address(addresses, wanted)
        if self.message_id is not None:
            tests.append(column.message_id.in_((self.message_id, f"<{self.message_id}>")))
        tests += [column.subject.contains(word, autoescape=True) for word in (self.subject or "").split()]
        if self.since is not None:
            tests.append(column.at >= self.since)
        if self.until is not None:
            tests.append(column.at <= self.until)
        return [*tests, column.action.is_not(None)]


def _holds_address(addresses: Column[str], wanted: str) -> list[ColumnElement[bool]]:
    """An address with any `+tag`, a login, or a domain with those under it."""
    local, at, domain = (
        part.replace("/", "//").replace("%", "/%").replace("_", "/_") for part in _parts(wanted)
    )
    if local and domain:
        patterns = [f" {local}@{domain} ", f" {local}+%@{domain} "]
    else:
        patterns = [f" {local}@", f" {local}+", f" {local} "] if local else []
        patterns += [f"@{domain or local} ", f".{domain or local} "] if domain or not at else []
    # The first test is a quick one that most rows fail.
    return [
        addresses.like(f"%{local or domain}%", escape="/"),
        or_(*(addresses.like(f"%{pattern}%", escape="/") for pattern in patterns or ["@"])),
    ]


def _parts(wanted: str) -> tuple[str, str, str]:
    return wanted.removeprefix("*").removeprefix(".").partition("@")


def newest(db: Connection, search: Search, *, before: int | None, limit: int) -> Sequence[Any]:
    query = select(deliveries).where(*search.conditions())
    if before is not None:
        query = query.where(deliveries.c.id < before)
    return db.execute(query.order_by(deliveries.c.id.desc()).limit(limit)).all()
