"""One verdict in the delivery log: from what a worker notes to a row, and from a row to a listing."""

from hashlib import blake2b
from typing import Any, Final, NamedTuple

import orjson

from bayesgate.clock import spelled
from bayesgate.names import folded_name
from bayesgate.odds import sigmoid

_MOST_RECIPIENTS: Final = 1_000
_ABOUT_NO_DELIVERY: Final = (None,) * 7


class Facts(NamedTuple):
    """What no search selects by, kept as a JSON array. A plain /score has only the first four."""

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
    authentication: str = ""
    from_header: str = ""
    subject: str = ""
    client: str = ""
    user: str = ""


def facts_of(stored: bytes) -> Facts:
    return Facts(*orjson.loads(stored))


def name_of(message_id: bytes, address: bytes, subject: bytes) -> bytes:
    """What a message is known by even after a later hop has changed its body, say with a banner."""
    return b"\0".join((message_id, address, subject))


def key_of(name: bytes) -> int:
    return int.from_bytes(blake2b(name, digest_size=8).digest(), signed=True)


def row_of(noted: tuple[Any, ...]) -> tuple[Any, ...]:
    """`noted` is what `Recorder.record` put into the spool."""
    at, name, verdict, delivery = noted
    if delivery is None:
        return (at, key_of(name), *_ABOUT_NO_DELIVERY, orjson.dumps(verdict))
    action, would_be, decision, evidence, headers, recipients, (sender, client, queue_id, user) = delivery
    message_id, address, authentication, from_header, subject = headers.decode(errors="ignore").split("\0")
    rounded = evidence and [(token, round(weight, 2)) for token, weight in evidence]
    about = (rounded, authentication, from_header, subject, _printable(client), _printable(user))
    return (
        at,
        key_of(name),
        action,
        would_be,
        f" {' '.join(map(_address, recipients[:_MOST_RECIPIENTS]))} ",
        f" {_address(address)} {_address(sender)} ",
        _printable(queue_id),
        message_id,
        folded_name(subject),
        orjson.dumps(verdict + decision + about),
    )


def listed(row: Any) -> dict[str, Any]:
    facts = facts_of(row.facts)
    _, address, envelope_sender, _ = row.senders.split(" ")
    return {
        "id": row.id,
        "at": spelled(row.at),
        "recipients": row.recipients.split(),
        "sender": address,
        "from": facts.from_header,
        "subject": facts.subject,
        "message_id": row.message_id,
        "queue_id": row.queue_id,
        "envelope_sender": envelope_sender,
        "client": facts.client,
        "user": facts.user,
        "door": facts.door,
        "authentication": facts.authentication or None,
        "spam_probability": sigmoid(facts.log_odds),
        "log_odds": facts.log_odds,
        "threshold": facts.threshold,
        "action": row.action,
        "would_be": row.would_be,
        "reason": facts.reason,
        "rule": facts.rule,
        "model_version": facts.model_version,
        "revision": facts.revision,
        "evidence": [{"token": token, "weight": weight} for token, weight in facts.evidence],
    }


def _address(given: str) -> str:
    """With no space, since spaces part the addresses of a column."""
    return folded_name(given).replace(" ", "\u2423")


def _printable(given: str) -> str:
    """A door passes on whatever it was told, and PostgreSQL refuses a NUL."""
    given = given[:100]
    return given if given.isprintable() else "".join(c if c.isprintable() else "\ufffd" for c in given)
