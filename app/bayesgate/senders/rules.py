"""Find the allow or block rule that decides a message for one recipient.

The rule for the fewest recipients wins: one recipient's, then their domain's, then the site's.
Among those, the rule for the fewest senders wins: an address, then its domain, then each domain above.
"""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, select

from bayesgate.mail.reading import Reading
from bayesgate.store.queries.ledger import Head, Kind
from bayesgate.store.schema import ledger
from bayesgate.tracked_dict import TrackedDict

Effect = Literal["allow", "block"]


class Match(NamedTuple):
    id: int
    effect: Effect


# By the sender's address or domain, and then by the recipient's. The recipient "" is the whole site.
RuleIndex = Mapping[bytes, Mapping[str, Match]]


def rule_for(rules: RuleIndex, reading: Reading, recipient: str) -> Match | None:
    """`recipient` is folded, and empty where the door was told of none."""
    if not (address := reading.address).isascii():
        address = sender_key(address.decode())
    found = [rules[address]] if address in rules else []
    domain = address.rpartition(b"@")[2]
    while domain:
        if domain in rules:
            found.append(rules[domain])
        domain = domain.partition(b".")[2]
    if not found:
        return None
    local, at, home = recipient.partition("@")
    is_forged = reading.authentication == b"fail"
    for scope in (recipient, local.partition("+")[0] + at + home, home or recipient, ""):
        for by_recipient in found:
            if (match := by_recipient.get(scope)) and not (is_forged and match.effect == "allow"):
                return match
    return None


def sender_key(sender: str) -> bytes:
    """The domain as it is spelled in the DNS, so that a rule holds for both spellings of a Chinese one."""
    local, at, domain = sender.rpartition("@")
    with suppress(UnicodeError):
        return (local + at).encode() + domain.encode("idna")
    return sender.encode()


class Rule(NamedTuple):
    effect: Effect
    sender: str  # an address or a domain
    recipient: str = ""  # an address, a login or a domain; empty for the whole site

    def __str__(self) -> str:
        return f"{self.effect} {self.sender} for {self.recipient or 'everyone'}"


class StoredRule(NamedTuple):
    rule: Rule
    at: float
    actor: str
    delivery: int | None
    note: str | None


class RuleBook:
    _revision: int

    def __init__(self) -> None:
        self._start_over("")

    def catch_up(self, db: Connection, head: Head, revision: int) -> None:
        """`revision` is that of the newest entry of rules, or 0."""
        if head.history != self._history or revision < self._revision:
            self._start_over(head.history)
        if revision == self._revision:
            return
        query = select(ledger.c.at, ledger.c.actor, ledger.c.detail).where(
            ledger.c.kind == Kind.RULES, ledger.c.revision.between(self._revision + 1, revision)
        )
        # Each sender's rules are copied once, since the index's values may not change in place.
        changed: dict[bytes, dict[str, Match | None]] = defaultdict(dict)
        for at, actor, detail in db.execute(query.order_by(ledger.c.revision)).all():
            self._apply(at, actor, detail, changed)
        for key, changes in changed.items():
            merged = self.index.entries.get(key, {}) | changes
            self.index.put(key, {scope: match for scope, match in merged.items() if match} or None)
        self._revision = revision

    def in_place_of(self, rule: Rule) -> Match | None:
        """The one rule that there can be for this sender and recipient."""
        match: Match | None = self.index.entries.get(sender_key(rule.sender), {}).get(rule.recipient)
        return match

    def _start_over(self, history: str) -> None:
        self.index = TrackedDict()
        self.by_id: dict[int, StoredRule] = {}
        self.last_id = 0
        self._history = history
        self._revision = 0

    def _apply(
        self, at: float, actor: str, detail: dict[str, Any], changed: dict[bytes, dict[str, Match | None]]
    ) -> None:
        for id in detail["changes"]["deleted"]:
            rule = self.by_id.pop(id).rule
            changed[sender_key(rule.sender)][rule.recipient] = None
        for id, *fields in detail["changes"]["added"]:
            rule, self.last_id = Rule(*fields), id
            self.by_id[id] = StoredRule(rule, at, actor, detail.get("delivery"), detail.get("note"))
            changed[sender_key(rule.sender)][rule.recipient] = Match(id, rule.effect)
