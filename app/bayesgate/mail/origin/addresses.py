"""Find the address in a header such as From, and the domain under which its host is registered.

The public suffix list comes with a library, whose own look-up is too slow for each link of each message.
"""

import re
from functools import cache
from pathlib import Path
from typing import Final

import numpy as np
from publicsuffixlist import PSLFILE

from bayesgate.mail.origin.workspace import MAX_ADDRESS, SUFFIX_SLOTS, Workspace
from bayesgate.mail.primitives import chars, step
from bayesgate.mail.primitives.scan import SLOT_SHIFT, find, find_pair, is_digit, mix
from bayesgate.mail.primitives.span import Span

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


BACKSLASH: Final = ord("\\")
MAX_VALUE: Final = 2048
# Each that is never closed costs a search to the end.
MAX_OPENINGS: Final = 32
ENDS_ADDRESS: Final = np.array([byte <= chars.SPACE or byte in b">,;(" for byte in range(256)])


@step
def skip_quoted(data: Span, start: int, quotes_in_comments: bool) -> int:
    """Past the quoted string or the nested comment that opens at `start`; beyond the data if it is open."""
    is_quoted = data[start] == chars.QUOTE
    depth = 0 if is_quoted else 1
    at = start + 1
    while (is_quoted or depth > 0) and at < len(data):
        byte = data[at]
        is_quoted ^= (byte == chars.QUOTE) & (quotes_in_comments | (depth == 0))
        if not is_quoted:
            depth += (byte == chars.OPEN_PAREN) - (byte == chars.CLOSE_PAREN)
        at += 1 + (byte == BACKSLASH)
    return at + depth + is_quoted


@step
def _skip_opaque(value: Span, start: int) -> int:
    """Past the quoted string, comment or encoded word at `start`; beyond the value if it is open."""
    if value[start] == chars.EQUALS:
        text = find(value, start + 2, chars.QUESTION) + 3
        return find_pair(value, text, chars.QUESTION, chars.EQUALS) + 2
    end = skip_quoted(value, start, False)
    if end > len(value) and value[start] == chars.QUOTE:
        # In GBK or Big5 a name may end in a backslash byte, which seems to leave its quotes open.
        return find(value, start + 1, chars.QUOTE) + 1
    return end


@step
def address_in(value: Span) -> Span:
    """The one address of a header. Empty if there are several, since mail programs differ on which to show.

    An address in angle brackets makes all else a display name.
    """
    if len(value) > MAX_VALUE:
        return value[:0]
    best = value[:0]
    at = start = bare = bracketed = openings = 0
    is_inside = has_brackets = False
    while at < len(value):
        byte = value[at]
        after = at + 1
        is_encoded = (byte == chars.EQUALS) & (value[after] == chars.QUESTION) and not is_inside
        if (byte == chars.QUOTE) | (byte == chars.OPEN_PAREN) | is_encoded:
            openings += 1
            if openings > MAX_OPENINGS:
                return value[:0]
            end = _skip_opaque(value, at)
            if end <= len(value):
                after = end
            start = start if byte == chars.QUOTE else after
        elif byte == chars.AT:
            host = host_at(value, after)
            after += len(host)
            if start < at and (is_inside or not has_brackets):
                follower = value[after + (value[after] == chars.DOT)]
                best = value[start:after] if len(host) and ENDS_ADDRESS[follower] else value[:0]
                bracketed += is_inside
                bare += not is_inside
        elif (
            (byte <= chars.SPACE) | (byte == chars.COMMA) | ((byte >= chars.COLON) & (byte <= chars.GREATER))
        ):
            is_inside = (is_inside | (byte == chars.LESS)) & (byte != chars.GREATER)
            has_brackets |= is_inside
            start = start if byte == chars.EQUALS else after
        at = after
    return best if (bracketed if has_brackets else bare) == 1 and len(best) <= MAX_ADDRESS else value[:0]


@step
def host_of(address: Span) -> Span:
    """What follows the last `@`, or with none, the whole."""
    at = len(address)
    while at > 0 and address[at - 1] != chars.AT:
        at -= 1
    return host_at(address, at)
