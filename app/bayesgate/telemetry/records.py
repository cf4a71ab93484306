"""One verdict in the delivery log: from what a worker notes to a row, and from a row to a listing."""

from collections.abc import Mapping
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


class OwnVerdict(NamedTuple):
    """What one recipient got."""

    action: str
    would_be: str
    log_odds: float
    reason: str | None
    rule: int | None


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
    history_log_odds: float = 0.0  # of `log_odds`
    list_id: str = ""
    trusted: bool = True
    others: Mapping[str, Any] = {}  # an OwnVerdict for each recipient who got another than the mildest

    def flagged_for(self, recipient: str) -> bool:
        own = self.others.get(recipient)
        return self.flagged if own is None else OwnVerdict(*own).would_be != "accept"


class Shown(NamedTuple):
    subject: str
    from_header: str
    authentication: str
    client: str
    user: str


class Enclosure(NamedTuple):
    """A delivery's reading, on its way to the keeper, which keeps only its keys."""

    identity: bytes
    reading: tuple[bytes, ...]
    is_picked: bool  # as a sample
    may_teach: bool  # not if a rule decided it: the operator has then said that its score is no guide
    is_doubtful: bool  # not clearly good, so that an operator may want to report it from the log
    recipients: tuple[str, ...]  # the first two


class MailboxVerdict(NamedTuple):
    """Given after aliases were expanded, for a delivery that is in the log already."""

    at: float
    key: int
    queue_id: str
    mailbox: str
    verdict: OwnVerdict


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


def shown_of(row: Any) -> Shown:
    return Shown(*row.shown.decode().split("\0"))


def senders_of(row: Any) -> list[str]:
    """The address in From, the envelope's, and the display name."""
    return str(row.senders).split(" ")[1:]


def verdicts_of(row: Any) -> dict[str, OwnVerdict]:
    """By recipient."""
    facts = facts_of(row.facts)
    mildest = row.action, row.would_be, facts.log_odds, facts.reason, facts.rule
    return {each: OwnVerdict(*facts.others.get(each, mildest)) for each in row.recipients.split()}


def row_of(noted: tuple[Any, ...]) -> tuple[Any, ...]:
    """`noted` is what `Recorder.record` noted. The row may be a MailboxVerdict."""
    at, identity, message_id, address, subject, facts, *delivery = noted
    key = key_of(identity or name_of(message_id, address, subject))
    if not delivery:
        return (at, key, *_ABOUT_NO_DELIVERY, orjson.dumps(facts))
    decision, strongest, added, each_own, action, would_be, from_header, authentication, list_id, *rest = (
        delivery
    )
    recipients, sender, client, queue_id, user, trusted, mailbox = rest
    if len(told := client + queue_id + user) > _LONGEST_FIELD or not told.isprintable():
        client, queue_id, user = map(_printable, (client, queue_id, user))
    others = {}
    if each_own or mailbox:
        mildest = OwnVerdict(action, would_be, facts[2], *decision[1:3])
        if mailbox:
            return MailboxVerdict(at, key, queue_id, spaceless(mailbox), mildest)
        others = _differing(each_own[:_MOST_RECIPIENTS], mildest)
    lines, weights = strongest or (b"", ())
    evidence = list(zip(lines.decode().split("\n"), weights, strict=False))
    if user:
        recipients = ()  # whom a user writes to is kept only hashed
    headers = (list_id, message_id, address, subject, from_header, authentication)
    joined = b"\0".join([each[:_HEADER_BYTES] for each in headers]).decode(errors="ignore")
    list_id, message_id, address, shown = joined.split("\0", 3)
    subject, from_header, _ = shown.split("\0")
    return (
        at,
        key,
        action,
        would_be,
        f" {' '.join(map(spaceless, recipients[:_MOST_RECIPIENTS]))} ",
        f" {spaceless(address)} {spaceless(sender)} {spaceless(from_header.rpartition('<')[0])}",
        queue_id,
        message_id,
        subject.casefold(),
        f"{shown}\0{client}\0{user}".encode(),
        orjson.dumps((*facts, *decision, evidence, added, list_id, trusted, others)),
    )


def with_mailbox(row: Any, given: MailboxVerdict) -> dict[str, Any]:
    """The columns that change."""
    facts, recipients = facts_of(row.facts), dict.fromkeys([*row.recipients.split(), given.mailbox])
    facts = facts._replace(others={**facts.others, given.mailbox: tuple(given.verdict)})
    return {"recipients": f" {' '.join(recipients)} ", "facts": orjson.dumps(tuple(facts))}


def in_format_2(row: Any) -> dict[str, Any]:
    """The columns that change. That format has no display name, and no fact after the evidence."""
    facts = facts_of(row.facts)[: Facts._fields.index("evidence") + 1]
    return {"senders": " {} {} ".format(*senders_of(row)), "facts": orjson.dumps(facts)}


def listed(row: Any) -> dict[str, Any]:
    facts, shown, (address, envelope_sender, _) = facts_of(row.facts), shown_of(row), senders_of(row)
    return {
        "id": row.id,
        "at": spelled(row.at),
        "recipients": row.recipients.split(),
        "sender": address,
        "from": shown.from_header,
        "subject": shown.subject,
        "message_id": row.message_id,
        "list_id": facts.list_id,
        "queue_id": row.queue_id,
        "envelope_sender": envelope_sender,
        "client": shown.client,
        "user": shown.user,
        "door": facts.door,
        "authentication": shown.authentication or None,
        "spam_probability": sigmoid(facts.log_odds),
        "log_odds": facts.log_odds,
        "history_log_odds": facts.history_log_odds,
        "threshold": facts.threshold,
        "action": row.action,
        "would_be": row.would_be,
        "reason": facts.reason,
        "rule": facts.rule,
        "verdicts": [
            {"recipient": recipient, "spam_probability": sigmoid(own.log_odds), **own._asdict()}
            for recipient, own in verdicts_of(row).items()
        ],
        "model_version": facts.model_version,
        "revision": facts.revision,
        "evidence": [{"token": token, "weight": round(weight, 2)} for token, weight in facts.evidence],
    }


def _differing(each_own: list[dict[str, Any]], mildest: OwnVerdict) -> dict[str, tuple[Any, ...]]:
    found = {}
    for each in each_own:
        action = each["action"]
        own = action, each.get("would_be", action), each["log_odds"], each["reason"], each.get("rule")
        if own != mildest:
            found[spaceless(each["recipient"])] = own
    return found


def spaceless(given: str) -> str:
    """Folded, and with no space, since spaces part the addresses of a column."""
    return folded_name(given).replace(" ", "\u2423")


def _printable(given: str) -> str:
    """A door passes on whatever it was told, and PostgreSQL refuses a NUL."""
    return "".join(c if c.isprintable() else "\ufffd" for c in given[:_LONGEST_FIELD])
