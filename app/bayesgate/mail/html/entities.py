"""Replace HTML character references, by name and by number."""

from html import unescape
from html.entities import html5
from typing import Final

import numpy as np

from bayesgate.mail.primitives import chars, step
from bayesgate.mail.primitives.scan import HEX_VALUES, MISSING, exact_key, look_up, table_of, write_character
from bayesgate.mail.primitives.span import Span, copy, find, has, skip

# Names keep their semicolon, and the old ones that may go without it are also listed without.
NAMED: Final = table_of({name: ord(text[0]) for name, text in html5.items()}, exact_key)
MAX_NAME: Final = 32
# Browsers read these numbers as Windows-1252.
WINDOWS_RANGE: Final = np.array([ord(unescape(f"&#{number};")) for number in range(0x80, 0xA0)], np.int64)
REPLACEMENT: Final = 0xFFFD
PAST_UNICODE: Final = 0x110000


@step
def _numbered(data: Span, at: int) -> tuple[int, int]:
    base = 16 if has(data, at, "x") else 10
    start = at = at + (base == 16)
    point = 0
    while 0 <= HEX_VALUES[data[at]] < base:
        point = min(point * base + HEX_VALUES[data[at]], PAST_UNICODE)
        at += 1
    if at == start:
        return MISSING, at
    if point >> 5 == 4:
        point = WINDOWS_RANGE[point - 0x80]
    return REPLACEMENT if point == PAST_UNICODE else point, at + has(data, at, ";")


@step
def write_unescaped(data: Span, out: Span, in_link: bool) -> int:
    """Copy with references replaced, and give the number of bytes written."""
    at = used = 0
    while used < len(out):
        found = find(data, at, "&")
        used += copy(out[used:], data[at:found])
        if found == len(data):
            break
        if has(data, found + 1, "#"):
            point, at = _numbered(data, found + 2)
        else:
            at = skip(data[: found + 1 + MAX_NAME], found + 1, "[a-z0-9]")
            is_parameter = in_link & has(data, at, "=")  # as in "&copy=1"
            at += has(data, at, ";")
            point = MISSING if is_parameter else look_up(NAMED, exact_key(data[found + 1 : at]))
        if point == MISSING:
            point, at = chars.AMPERSAND, found + 1
        used = write_character(out, used, point)
    return min(used, len(out))
