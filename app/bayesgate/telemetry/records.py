"""One verdict in the delivery log: from what a worker notes to a row, and from a row to a `Record`."""

from collections.abc import Mapping, Sequence
from hashlib import blake2b
from typing import Any, Final, NamedTuple
from zlib import adler32

import orjson

from bayesgate.clock import spelled
from bayesgate.errors import UnavailableError
from bayesgate.mail.reading import Reading
from bayesgate.mail.reported import untagged
from bayesgate.names import folded_name, scopes_of
from bayesgate.odds import sigmoid
from bayesgate.senders.envelope import Envelope
from bayesgate.senders.rules import LINK, Match, StoredRule, prefix_of, rules_about, winner_of

BEYOND_RULES: Final = ("outgoing", "gtube")
_MOST_RECIPIENTS: Final = 1_000
_LONGEST_FIELD: Final = 100
_HEADER_BYTES: Final = 320
_CHECKED_BYTES: Final = 512
_EMPTY_HASH: Final = blake2b(digest_size=8)


class OwnVerdict(NamedTuple):
    """What one recipient got."""

    action: str
    would_be: str
    log_odds: float
    reason: str | None
    rule: int | None


class Record(NamedTuple):
    """The facts are kept as a JSON array. A plain /score has only the first four, and no text."""

    id: int
    at: float
    key: int
    action: str
    would_be: str
    recipients: list[str]
    # The text
    sender: str  # the address in From
    envelope_sender: str
    sender_name: str  # folded, as the addresses are
    queue_id: str
    message_id: str
    subject: str
    from_header: str
    authentication: str
    client: str
    user: str
    # The facts
    text_checksum: int
    model_version: str
    log_odds: float
    flagged: bool  # or would have been, if mail were acted on
    threshold: float | None = None
    reason: str | None = None
    rule: int | None = None
    revision: int | None = None
    door: str = ""
    evidence: Sequence[tuple[str, float]] = ()
    history_log_odds: float = 0.0  # of `log_odds`
    list_id: str = ""
    trusted: bool = True
    others: Mapping[str, Any] = {}  # an OwnVerdict for each recipient who got another than the mildest

    @classmethod
    def of(cls, row: Sequence[Any]) -> "Record":
        id, at, key, facts, action, would_be, recipients, senders, queue_id, message_id, _, shown = row
        text: list[Any] = [""] * 10
        try:
            if action:
                text = [*senders.split(" ")[1:], queue_id, message_id, *shown.decode().split("\0")]
            return cls(id, at, key, action, would_be, (recipients or "").split(), *text, *orjson.loads(facts))
        except ValueError:
            raise UnavailableError(f"the delivery log is damaged at {id}: delete deliveries.sqlite") from None

    def columns(self, *, in_format_2: bool = False) -> dict[str, Any]:
        """Those that may change. Format 2 has no display name, and no fact after the evidence."""
        place = self._fields.index
        facts = self[place("text_checksum") : place("evidence") + 1 if in_format_2 else None]
        return {
            "recipients": f" {' '.join(self.recipients)} ",
            "senders": f" {self.sender} {self.envelope_sender} {'' if in_format_2 else self.sender_name}",
            "message_id": self.message_id,
            "subject": self.subject.casefold(),
            "shown": "\0".join(map(str, self[place("subject") : place("user") + 1])).encode(),
            "facts": orjson.dumps(facts),
        }

    def verdict_for(self, recipient: str) -> OwnVerdict:
        mildest = self.action, self.would_be, self.log_odds, self.reason, self.rule
        return OwnVerdict(*self.others.get(recipient, mildest))

    def reading(self) -> Reading:
        """As much of it as the log has."""
        return Reading(
            sender=self.from_header.encode(),
            subject=self.subject.encode(),
            message_id=self.message_id.encode(),
            address=self.sender.encode(),
            authentication=self.authentication.encode(),
            list_id=self.list_id.encode(),
            headers=b"list-id:" * bool(self.list_id),
        )

    def deciding_rules(self, index: Mapping[bytes, Any], by_id: Mapping[int, StoredRule]) -> dict[str, Match]:
        """By recipient. The log holds no links and no second From, so the rules that it met stand in."""
        ids = {self.rule, *(self.verdict_for(name).rule for name in self.others)}
        met = [by_id[id].rule.sender for id in ids if id and id in by_id]
        links = "\n".join(f"//{each.removeprefix(LINK)}" for each in met if each.startswith(LINK))
        claimed = "\n".join(each for each in met if not (self.sender or prefix_of(each)))
        reading = self.reading()._replace(links=links.encode(), claimed=claimed.encode())
        rules = rules_about(index, reading, Envelope((), self.envelope_sender, self.client))
        names = (self.recipients or [""]) if rules and self.reason not in BEYOND_RULES else ()
        return {name: match for name in names if (match := winner_of(rules, scopes_of(name)))}

    def flagged_for(self, recipient: str) -> bool:
        return self.verdict_for(recipient).would_be != "accept" if recipient in self.others else self.flagged

    def with_verdicts_of(self, other: "Record") -> "Record":
        added = {each: tuple(other.verdict_for(each)) for each in other.recipients}
        recipients = list(dict.fromkeys(self.recipients + other.recipients))
        return self._replace(recipients=recipients, others={**self.others, **added})

    def listed(self) -> dict[str, Any]:
        unlisted = "key", "sender_name", "from_header", "text_checksum", "flagged", "trusted", "others"
        verdicts = {recipient: self.verdict_for(recipient) for recipient in self.recipients}
        return {name: value for name, value in self._asdict().items() if name not in unlisted} | {
            "at": spelled(self.at),
            "from": self.from_header,
            "authentication": self.authentication or None,
            "spam_probability": sigmoid(self.log_odds),
            "verdicts": [
                {"recipient": recipient, "spam_probability": sigmoid(own.log_odds), **own._asdict()}
                for recipient, own in verdicts.items()
            ],
            "evidence": [{"token": token, "weight": round(weight, 2)} for token, weight in self.evidence],
        }


def name_of(message_id: bytes, address: bytes, subject: bytes) -> bytes:
    """What a message is known by even after a later hop has changed its body, or tagged its subject."""
    return b"\0".join((message_id, address, untagged(subject)))


def key_of(name: bytes) -> int:
    hashed = _EMPTY_HASH.copy()  # quicker than making one
    hashed.update(name)
    return int.from_bytes(hashed.digest(), signed=True)


def checksum_of(text: bytes) -> int:
    """Tells most copies of one name apart, at a cost that does not grow with the text."""
    return adler32(text[-_CHECKED_BYTES:], len(text))


def row_of(noted: tuple[Any, ...]) -> tuple[Any, ...]:
    """The columns after the id, from what `Recorder.record` noted. This runs for every verdict.

    A mailbox's verdict is a Record instead: it belongs to a delivery that is in the log already.
    Binary columns are bytearrays, which `sqlite3` binds far faster than bytes.
    """
    at, message_id, address, name, facts = noted[:5]
    if len(noted) == 5:
        key = key_of(name_of(message_id, address, name) if message_id else name)
        return at, key, bytearray(orjson.dumps(facts))
    # The worker has taken the tags off a delivery's `name` already.
    key = key_of(b"\0".join((message_id, address, name)) if message_id else name)
    decision, strongest, added, each_own, action, would_be, subject, from_header, proof, list_id = noted[5:15]
    recipients, sender, client, queue_id, user, trusted, mailbox = noted[15:]
    if len(told := client + queue_id + user) > _LONGEST_FIELD or not told.isprintable():
        client, queue_id, user = map(_printable, (client, queue_id, user))
    if mailbox or user:  # whom a user writes to is kept only hashed
        recipients = [mailbox] if mailbox else []
    headers = list_id, message_id, address, subject, from_header, proof
    if len(joined := b"\0".join(headers)) > _HEADER_BYTES:
        joined = b"\0".join([each[:_HEADER_BYTES] for each in headers])
    list_id, message_id, address, subject, from_header, proof = joined.decode(errors="ignore").split("\0")
    others = _differing(each_own, (action, would_be, facts[2], *decision[1:3])) if each_own else {}
    evidence = list(zip(strongest[0].decode().split("\n"), strongest[1], strict=False)) if strongest else ()
    row = (
        at,
        key,
        bytearray(orjson.dumps((*facts, *decision, evidence, added, list_id, trusted, others))),
        action,
        would_be,
        f" {' '.join(map(spaceless, recipients[:_MOST_RECIPIENTS]))} ",
        f" {spaceless(address)} {spaceless(sender)} {spaceless(from_header.rpartition('<')[0])}",
        queue_id,
        message_id,
        subject.casefold(),
        bytearray(f"{subject}\0{from_header}\0{proof}\0{client}\0{user}".encode()),
    )
    return Record.of((0, *row)) if mailbox else row


def _differing(each_own: list[dict[str, Any]], mildest: tuple[Any, ...]) -> dict[str, tuple[Any, ...]]:
    found = {}
    for each in each_own[:_MOST_RECIPIENTS]:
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
