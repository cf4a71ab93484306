"""Find the address in a header such as From, and the domain under which its host is registered.

The public suffix list comes with a library, whose own look-up is too slow for each link of each message.
"""

import re
from functools import cache
from pathlib import Path
from typing import Final

from publicsuffixlist import PSLFILE

from bayesgate.mail.primitives import chars, step
from bayesgate.mail.primitives.scan import slot_of
from bayesgate.mail.primitives.span import BLANK, Span, find, has, mix, skip, skip_back
from bayesgate.mail.workspace import SUFFIX_SLOTS, Workspace

# What the list says of a name. Its key is made backwards, so that one pass over a host gives every suffix.
SUFFIX, WILDCARD, EXCEPTION = 1, 2, 4
MAX_HOST: Final = 253
MAX_ADDRESS: Final = 254
# Every top-level domain is a suffix, so only the rules with a dot matter.
_RULE: Final = re.compile(rb"\n([^/\s.]+\.\S+)")
_FOREIGN_LABEL: Final = re.compile("[^.\n]*[^\0-\x7f][^.\n]*")


@cache
def suffix_rules() -> bytes:
    """One rule a line. Those that are not ASCII are there in punycode too."""
    rules = _RULE.findall(Path(PSLFILE).read_bytes())
    foreign = b"\n".join(rule for rule in rules if not rule.isascii()).decode()
    encoded = _FOREIGN_LABEL.sub(lambda label: "xn--" + label[0].encode("punycode").decode(), foreign)
    return b"\n".join([*rules, encoded.encode()])


@step
def load_suffixes(space: Workspace, rules: Span) -> None:
    space.has_suffixes, start = True, 0
    for _ in range(SUFFIX_SLOTS - 1):  # a search ends at an empty slot
        if start >= len(rules):
            break
        end = find(rules, start, "\n")
        flag = WILDCARD if has(rules, start, "*") else EXCEPTION if has(rules, start, "!") else SUFFIX
        start += 2 * (flag == WILDCARD) + (flag == EXCEPTION)
        hashed = 0
        for at in range(end - 1, start - 1, -1):
            hashed = mix(hashed, rules[at] | chars.LOWER)
        slot = slot_of(space.suffixes, hashed)
        space.suffixes[slot] = hashed
        space.suffixes[slot + 1] |= flag
        start = end + 1


@step
def host_at(data: Span, start: int) -> Span:
    """The host name that starts here, less any final dot. Empty if it is too long for one."""
    end = skip(data[: start + MAX_HOST + 1], start, "[a-z0-9._\x80-\xff-]")
    return data[:0] if end - start > MAX_HOST else data[start : end - has(data, end - 1, ".")]


@step
def domain_of(space: Workspace, host: Span) -> Span:
    """`shop.co.uk` for `mail.shop.co.uk`. Empty for an IP address or a name with no dot."""
    if has(host, len(host) - 1, "[0-9]"):
        return host[:0]
    hashed = labels = start = 0
    wanted = 2
    for at in range(len(host) - 1, -2, -1):
        if at < 0 or has(host, at, "."):
            labels += 1
            flags = space.suffixes[slot_of(space.suffixes, hashed) + 1]
            if flags & EXCEPTION:
                wanted = labels
            elif flags:
                wanted = labels + (2 if flags & WILDCARD else 1)
            if labels <= wanted:
                start = at + 1
        hashed = mix(hashed, host[at] | chars.LOWER)
    return host[start:] if labels > 1 else host[:0]


@step
def is_same(one: Span, other: Span) -> bool:
    """Whether two names are equal in all but letter case, and not empty."""
    at = 0
    while at < len(one) and one[at] | chars.LOWER == other[at] | chars.LOWER:
        at += 1
    return at == len(one) == len(other) > 0


MAX_VALUE: Final = 2048
# Each that is never closed costs a search to the end.
MAX_OPENINGS: Final = 32


@step
def skip_quoted(data: Span, start: int, quotes_in_comments: bool) -> int:
    """Past the quoted string or the nested comment that opens at `start`; beyond the data if it is open."""
    is_quoted = has(data, start, '"')
    depth = 0 if is_quoted else 1
    at = start + 1
    while (is_quoted or depth > 0) and at < len(data):
        byte = data[at]
        is_quoted ^= (byte == chars.QUOTE) & (quotes_in_comments | (depth == 0))
        if not is_quoted:
            depth += (byte == chars.OPEN_PAREN) - (byte == chars.CLOSE_PAREN)
        at += 1 + has(data, at, "\\")
    return at + depth + is_quoted


@step
def _skip_opaque(value: Span, start: int) -> int:
    """Past the quoted string, comment or encoded word at `start`; beyond the value if it is open."""
    if has(value, start, "="):
        text = find(value, start + 2, "?") + 3
        return find(value, text, "?=") + 2
    end = skip_quoted(value, start, False)
    if end > len(value) and has(value, start, '"'):
        # In GBK or Big5 a name may end in a backslash byte, which seems to leave its quotes open.
        return find(value, start + 1, '"') + 1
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
        if has(value, at, '["(]') | (has(value, at, "=?") & (not is_inside)):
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
                is_whole = has(value, after + has(value, after, "."), "[\0- >,;(]")
                best = value[start : after * (is_whole & (len(host) > 0))]
                bracketed += is_inside
                bare += not is_inside
        elif has(value, at, "[\0- ,:->]"):
            is_inside = (is_inside | (byte == chars.LESS)) & (byte != chars.GREATER)
            has_brackets |= is_inside
            start = start if byte == chars.EQUALS else after
        at = after
    return best if (bracketed if has_brackets else bare) == 1 and len(best) <= MAX_ADDRESS else value[:0]


@step
def is_plain(value: Span, address: Span) -> bool:
    """Whether a header is its address, alone or after a simple name. All programs read that alike."""
    at = skip(value, 0, BLANK)
    closing = find(value, at + 1, r'["<@\\]') if has(value, at, '"') else 0
    opening = find(value, closing + 1 if has(value, closing, '"') else at, r'["(),:;<>@\\]')
    start = opening + 1 if has(value, opening, "<") else at
    return skip_back(value, len(value), BLANK) == start + len(address) + (start > at)


@step
def host_of(address: Span) -> Span:
    """What follows the last `@`, or with none, the whole."""
    return host_at(address, skip_back(address, len(address), "[^@]"))
