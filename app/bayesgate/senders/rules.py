"""Find the allow or block rule that decides a message for one recipient.

The rule for the fewest recipients wins: one person's, then their domain's, then the site's. Among those, the
order is: the address in From, the list, From's domain, the envelope sender, a link, the client's network.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any, Final, NamedTuple

from sqlalchemy import Connection, select

from bayesgate.labels import Effect
from bayesgate.mail.reading import Reading
from bayesgate.names import domains_of, folded_name, names_of, scopes_of
from bayesgate.senders.envelope import Envelope
from bayesgate.store.queries.ledger import Kind
from bayesgate.store.schema import Head, ledger
from bayesgate.tracked_dict import TrackedDict

# A rule's sender may begin with one of these. With none, it is about From.
LIST, LINK, ENVELOPE, CLIENT = PREFIXES = "list:", "link:", "envelope:", "client:"
# Under this key the index counts the rules of each prefix, so that no message pays for one that has none.
_IN_USE: Final = b":"
_HOST: Final = re.compile(
    rb"^\f?[a-z]*:?//(?:[^/\\?#\n]*@)?([^/\\?#:\s]{1,253})", re.MULTILINE | re.IGNORECASE
)


class Match(NamedTuple):
    id: int
    effect: Effect


# The rules that fit a message, the strongest first, each by its recipient. "" is the whole site.
Candidates = Sequence[Mapping[str, Match]]


def rules_about(index: Mapping[bytes, Any], reading: Reading, envelope: Envelope) -> Candidates:
    senders: list[str] = []
    domains: list[str] = []
    for address in (reading.address or reading.claimed).splitlines():
        addresses, above = parts_of(address.decode())
        senders += addresses
        domains += above
    if in_use := index.get(_IN_USE):
        senders += (LIST + each for each in domains_of(reading.list_id.decode()) if (LIST, 0) in in_use)
        domains += _other_senders(reading, envelope, in_use)
    found = []
    for sender in senders + domains:
        if rules := index.get(sender.encode() if sender.isascii() else sender_key(sender)):
            is_in_doubt = reading.authentication in (b"fail", b"disputed") or reading.claimed
            if (is_in_doubt or _is_misspelled(reading.address)) and not sender.startswith(CLIENT):
                rules = {scope: match for scope, match in rules.items() if match.effect == "block"}
            found.append(rules)
    return found


def winner_of(candidates: Candidates, scopes: Sequence[str]) -> Match | None:
    """`scopes` are those of one recipient."""
    return next((rules[scope] for scope in (*scopes, "") for rules in candidates if scope in rules), None)


def sender_key(sender: str) -> bytes:
    """The domain as it is spelled in the DNS, so that a rule holds for both spellings of a Chinese one."""
    if not sender.isascii():
        start = max(sender.rfind("@"), sender.rfind(":")) + 1
        with suppress(UnicodeError):
            return sender[:start].encode() + sender[start:].encode("idna")
    return sender.encode()


def prefix_of(sender: str) -> str:
    return sender[: sender.index(":") + 1] if sender.startswith(PREFIXES) else ""


def _is_misspelled(address: bytes) -> bool:
    """`sender_key` may tidy such a domain into an allowed one, whose policy a checker never looked up."""
    host = address.decode().rpartition("@")[2]
    try:
        return host.encode("idna").decode("ascii" if host.isascii() else "idna") != host
    except UnicodeError:
        return True


def _other_senders(reading: Reading, envelope: Envelope, in_use: Iterable[tuple[str, int]]) -> Iterator[str]:
    """`in_use` has prefixes, each with a network's length, the smallest network first."""
    if (ENVELOPE, 0) in in_use:
        yield from (ENVELOPE + each for part in parts_of(folded_name(envelope.sender)) for each in part)
    if (LINK, 0) in in_use:
        for host in dict.fromkeys(_HOST.findall(reading.links)):
            domains = parts_of(folded_name(host.decode(errors="ignore")).rstrip("."))[1]
            yield from (LINK + each for each in domains)
    if lengths := [length for prefix, length in in_use if prefix == CLIENT]:
        with suppress(ValueError):  # a door passes on whatever it was told
            client = ip_address(envelope.client.lower().strip("[]").removeprefix("ipv6:"))
            client = (isinstance(client, IPv6Address) and client.ipv4_mapped) or client
            fitting = (length for length in lengths if length <= client.max_prefixlen)
            yield from (f"{CLIENT}{ip_network((client, length), strict=False)}" for length in fitting)


def parts_of(address: str) -> tuple[list[str], list[str]]:
    """The address with and without its +tag; and its domains, up to the top-level one."""
    host = address.rpartition("@")[2]
    if ":" in address:  # it could pose as a prefix
        return [], [] if ":" in host else parts_of(host)[1]
    addresses = [address, names_of(address)[0]] if "+" in address else [address]
    return addresses, [*domains_of(host), host.rpartition(".")[2]]


class Rule(NamedTuple):
    effect: Effect
    sender: str  # an address or a domain, or what follows one of PREFIXES
    recipient: str = ""  # an address, a login or a domain; empty for the whole site

    def __str__(self) -> str:
        return f"{self.effect} {self.sender} for {self.recipient or 'everyone'}"


class StoredRule(NamedTuple):
    id: int
    rule: Rule
    revision: int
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
        query = select(ledger.c.revision, ledger.c.at, ledger.c.actor, ledger.c.detail).where(
            ledger.c.kind == Kind.RULES, ledger.c.revision.between(self._revision + 1, revision)
        )
        entries = db.execute(query.order_by(ledger.c.revision)).all()
        for key, value in self.index_changes(
            each for entry in entries for each in self._apply(*entry)
        ).items():
            self.index.put(key, value or None)
        self._revision = revision

    def in_place_of(self, rule: Rule) -> StoredRule | None:
        """The one rule that there can be for this sender and recipient."""
        match = self.index.entries.get(sender_key(rule.sender), {}).get(rule.recipient)
        return self.by_id[match.id] if match else None

    def deciding(self, sender: str, recipient: str) -> StoredRule | None:
        """The rule that wins for mail that is not forged. `sender` is as in a rule."""
        part = defaultdict(str, {(prefix := prefix_of(sender)): sender.removeprefix(prefix)})
        reading = Reading(
            address=part[""].encode(), list_id=part[LIST].encode(), links=f"//{part[LINK]}".encode()
        )
        envelope = Envelope((), part[ENVELOPE], part[CLIENT].partition("/")[0])
        match = winner_of(rules_about(self.index.entries, reading, envelope), scopes_of(recipient))
        return self.by_id[match.id] if match else None

    def index_changes(self, changes: Iterable[tuple[Rule, int | None]]) -> dict[bytes, Any]:
        """The index's new values if each rule came under that id, or with None went."""
        index, changed = self.index.entries, dict[bytes, Any]()
        in_use = Counter[tuple[str, int]](index.get(_IN_USE))
        for rule, id in changes:
            if (key := sender_key(rule.sender)) not in changed:
                changed[key] = dict(index.get(key, ()))  # the index's own values never change in place
            if id is None:
                changed[key].pop(rule.recipient, None)
            else:
                changed[key][rule.recipient] = Match(id, rule.effect)
            if prefix := prefix_of(rule.sender):
                length = int(rule.sender.rpartition("/")[2]) if prefix == CLIENT else 0
                in_use[prefix, length] += -1 if id is None else 1
        return changed | {_IN_USE: dict(sorted((+in_use).items(), reverse=True))}

    def _start_over(self, history: str) -> None:
        self.index = TrackedDict()  # each Match by its rule's sender, and then by its recipient
        self.by_id: dict[int, StoredRule] = {}
        self.deleted_in: dict[int, dict[int, StoredRule]] = {}  # by revision and id, for an undo
        self.last_id = 0
        self._history = history
        self._revision = 0

    def _apply(self, revision: int, at: float, actor: str, detail: Any) -> Iterator[tuple[Rule, int | None]]:
        changes, about = detail["changes"], (revision, at, actor, detail.get("delivery"), detail.get("note"))
        self.deleted_in[revision] = gone = {id: self.by_id.pop(id) for id in changes["deleted"]}
        yield from ((each.rule, None) for each in gone.values())
        come = [self.deleted_in[detail["undoes"]].pop(id) for id in changes.get("restored", ())]
        for stored in come + [StoredRule(id, Rule(*fields), *about) for id, *fields in changes["added"]]:
            self.by_id[stored.id], self.last_id = stored, max(self.last_id, stored.id)
            yield stored.rule, stored.id
