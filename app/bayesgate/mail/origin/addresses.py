"""Find the address in a header such as From, past whatever only looks like one."""

from typing import Final

import numpy as np

from bayesgate.mail.origin.domains import host_at
from bayesgate.mail.origin.workspace import MAX_ADDRESS
from bayesgate.mail.primitives import chars
from bayesgate.mail.primitives.scan import find, find_pair
from bayesgate.mail.primitives.span import Span
from bayesgate.mail.primitives.steps import step

BACKSLASH, CLOSE_PAREN = b"\\)"
MAX_VALUE: Final = 2048
# Each that is never closed costs a search to the end.
MAX_OPENINGS: Final = 32
ENDS_ADDRESS: Final = np.array([byte <= chars.SPACE or byte in b">,;(" for byte in range(256)])


@step
def skip_quoted(data: Span, start: int) -> int:
    """Past the quoted string or the nested comment that opens at `start`; beyond the data if it is open."""
    is_comment = data[start] == chars.OPEN_PAREN
    depth = 1
    at = start + 1
    while depth and at < len(data):
        byte = data[at]
        if is_comment:
            depth += (byte == chars.OPEN_PAREN) - (byte == CLOSE_PAREN)
        else:
            depth -= byte == chars.QUOTE
        at += 1 + (byte == BACKSLASH)
    return at + depth


@step
def _skip_opaque(value: Span, start: int) -> int:
    """Past the quoted string, comment or encoded word at `start`; beyond the value if it is open."""
    if value[start] == chars.EQUALS:
        text = find(value, start + 2, chars.QUESTION) + 3
        return find_pair(value, text, chars.QUESTION, chars.EQUALS) + 2
    end = skip_quoted(value, start)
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
