"""The domain under which a host is registered, by the public suffix list.

The list comes with a library, whose own look-up is too slow for each link of each message.
"""

import re
from functools import cache
from pathlib import Path
from typing import Final

import numpy as np
from publicsuffixlist import PSLFILE

from bayesgate.mail.origin.workspace import SUFFIX_SLOTS, Workspace
from bayesgate.mail.primitives import chars
from bayesgate.mail.primitives.scan import SLOT_SHIFT, find, is_digit, mix
from bayesgate.mail.primitives.span import Span
from bayesgate.mail.primitives.steps import step

# A slot holds the key of a name, with what the list says of that name in its low bits.
SUFFIX, WILDCARD, EXCEPTION = 1, 2, 4
FLAGS: Final = SUFFIX | WILDCARD | EXCEPTION
MAX_HOST: Final = 253
IN_HOST: Final = np.array(
    [chr(byte).isalnum() or byte in b"-._" or byte >= chars.HIGH for byte in range(256)]
)
# Every top-level domain is a suffix, so only the rules with a dot matter.
_RULE: Final = re.compile(rb"\n([^/\s.]+\.\S+)")


@cache
def suffix_rules() -> bytes:
    """One rule a line. Those that are not ASCII are there in punycode too."""
    rules = _RULE.findall(Path(PSLFILE).read_bytes())
    return b"\n".join(rules + [rule.decode().encode("idna") for rule in rules if not rule.isascii()])


@step
def _slot(space: Workspace, hashed: int) -> int:
    slot = (hashed >> SLOT_SHIFT) % SUFFIX_SLOTS
    while space.suffixes[slot] != 0 and (space.suffixes[slot] ^ hashed) > FLAGS:
        slot = (slot + 1) % SUFFIX_SLOTS
    return slot


@step
def load_suffixes(space: Workspace, rules: Span) -> None:
    start = 0
    for _ in range(SUFFIX_SLOTS - 1):  # a search ends at an empty slot
        if start >= len(rules):
            break
        end = find(rules, start, chars.LF)
        flag = WILDCARD if rules[start] == chars.STAR else EXCEPTION if rules[start] == chars.BANG else SUFFIX
        start += 2 * (flag == WILDCARD) + (flag == EXCEPTION)
        hashed = 0
        for at in range(end - 1, start - 1, -1):
            hashed = mix(hashed, rules[at] | chars.LOWER)
        space.suffixes[_slot(space, hashed)] |= hashed & ~FLAGS | flag
        start = end + 1


@step
def host_at(data: Span, start: int) -> Span:
    """The host name that starts here, less any final dot. Empty if it is too long for one."""
    end = start
    while IN_HOST[data[end]] and end - start <= MAX_HOST:
        end += 1
    return data[:0] if end - start > MAX_HOST else data[start : end - (data[end - 1] == chars.DOT)]


@step
def domain_of(space: Workspace, host: Span) -> Span:
    """`shop.co.uk` for `mail.shop.co.uk`. Empty for an IP address or a name with no dot."""
    if is_digit(host[len(host) - 1]):
        return host[:0]
    hashed = labels = start = 0
    wanted = 2
    for at in range(len(host) - 1, -2, -1):
        if at < 0 or host[at] == chars.DOT:
            labels += 1
            flags = space.suffixes[_slot(space, hashed)] & FLAGS
            if flags & EXCEPTION:
                wanted = labels
            elif flags:
                wanted = labels + (2 if flags & WILDCARD else 1)
            if labels <= wanted:
                start = at + 1
        hashed = mix(hashed, host[at] | chars.LOWER)
    return host[start:] if labels > 1 else host[:0]


@step
def suffix_of(domain: Span) -> Span:
    """`.co.uk` for `shop.co.uk`."""
    return domain[find(domain, 0, chars.DOT) :]


@step
def subdomain_of(host: Span, domain: Span) -> Span:
    """`click.` for `click.mail.shop.co.uk`, and nothing for `shop.co.uk`."""
    return host[: find(host, 0, chars.DOT) + 1] if len(host) > len(domain) > 0 else host[:0]


@step
def is_same(one: Span, other: Span) -> bool:
    """Whether two names are equal in all but letter case, and not empty."""
    if len(one) != len(other):
        return False
    at = 0
    while at < len(one) and one[at] | chars.LOWER == other[at] | chars.LOWER:
        at += 1
    return at == len(one) > 0
