"""One verdict in the delivery log: from what a worker notes to a row, and from a row to a listing."""

from hashlib import blake2b
from typing import Any, Final, NamedTuple
from zlib import adler32

import orjson

from bayesgate.clock import spelled
from bayesgate.mail.reported import untagged
from bayesgate.names import folded_name
from bayesgate.odds import sigmoid

_MOST_RECIPIENTS: Final = 1_000
_LONGEST_FIELD: Final = 100
_HEADER_BYTES: Final = 320
_CHECKED_BYTES: Final = 512
_ABOUT_NO_DELIVERY: Final = (None,) * 8


class Facts(NamedTuple):
    """The verdict, kept as a JSON array. A plain /score has only the first four."""

    text_checksum: int
    model_version: str
    log_odds: float
    flagged: bool  # or would have been, if mail were acted on
    threshold: float | None = None
    reason: str | None = None
    rule: int | None = None
    revision: int | None = None
    door: str = ""
    evidence: tuple[tuple[str, float], ...] = ()


def facts_of(stored: bytes) -> Facts:
    return Facts(*orjson.loads(stored))


def name_of(message_id: bytes, address: bytes, subject: bytes) -> bytes:
    """What a message is known by even after a later hop has changed its body, or tagged its subject."""
    return b"\0".join((message_id, address, untagged(subject)))


def key_of(name: bytes) -> int:
    return int.from_bytes(blake2b(name, digest_size=8).digest(), signed=True)


def checksum_of(text: bytes) -> int:
    """Tells most copies of one name apart, at a cost that does not grow with the text."""
    return adler32(text[-_CHECKED_BYTES:], len(text))


def row_of(noted: tuple[Any, ...]) -> tuple[Any, ...]:
    """`noted` is what `Recorder.record` noted."""
    at, identity, message_id, address, subject, facts, *delivery = noted
    key = key_of(identity or name_of(message_id, address, subject))
    if not delivery:
        return (at, key, *_ABOUT_NO_DELIVERY, orjson.dumps(facts))
    (*decision, strongest), action, would_be, from_header, authentication, *envelope = delivery
    recipients, sender, client, queue_id, user, _trusted = envelope
    lines, weights = strongest or (b"", ())
    evidence = list(zip(lines.decode().split("\n"), weights, strict=False))
    if user:
        recipients = ()  # whom a user writes to is kept only hashed
    headers = [each[:_HEADER_BYTES] for each in (message_id, address, subject, from_header, authentication)]
    message_id, address, shown = b"\0".join(headers).decode(errors="ignore").split("\0", 2)
    if len(told := client + queue_id + user) > _LONGEST_FIELD or not told.isprintable():
        client, queue_id, user = map(_printable, (client, queue_id, user))
    return (
        at,
        key,
        action,
        would_be,
        f" {' '.join(map(_address, recipients[:_MOST_RECIPIENTS]))} ",
        f" {_address(address)} {_address(sender)} ",
        queue_id,
        message_id,
        shown.partition("\0")[0].casefold(),
        f"{shown}\0{client}\0{user}".encode(),
        orjson.dumps((*facts, *decision, evidence)),
    )


def listed(row: Any) -> dict[str, Any]:
    facts = facts_of(row.facts)
    _, address, envelope_sender, _ = row.senders.split(" ")
    subject, from_header, authentication, client, user = row.shown.decode().split("\0")
    return {
        "id": row.id,
        "at": spelled(row.at),
        "recipients": row.recipients.split(),
        "sender": address,
        "from": from_header,
        "subject": subject,
        "message_id": row.message_id,
        "queue_id": row.queue_id,
        "envelope_sender": envelope_sender,
        "client": client,
        "user": user,
        "door": facts.door,
        "authentication": authentication or None,
        "spam_probability": sigmoid(facts.log_odds),
        "log_odds": facts.log_odds,
        "threshold": facts.threshold,
        "action": row.action,
        "would_be": row.would_be,
        "reason": facts.reason,
        "rule": facts.rule,
        "model_version": facts.model_version,
        "revision": facts.revision,
        "evidence": [{"token": token, "weight": round(weight, 2)} for token, weight in facts.evidence],
    }


def _address(given: str) -> str:
    """With no space, since spaces part the addresses of a column."""
    return folded_name(given).replace(" ", "\u2423")


def _printable(given: str) -> str:
    """A door passes on whatever it was told, and PostgreSQL refuses a NUL."""
    return "".join(c if c.isprintable() else "\ufffd" for c in given[:_LONGEST_FIELD])
