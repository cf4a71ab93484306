"""Find the allow or block rule that decides a message for one recipient.

The rule for the fewest recipients wins: one recipient's, then their domain's, then the site's.
Among those, the rule for the fewest senders wins: an address, then its domain, then each domain above.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Literal, NamedTuple

from bayesgate.mail.reading import Reading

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
