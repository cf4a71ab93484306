"""Write into the fields of a reading: valid UTF-8 only, with each run of white space as one character."""

from typing import Final

import numpy as np

from bayesgate.mail.primitives import chars
from bayesgate.mail.primitives.scan import MISSING, is_digit, is_letter, key
from bayesgate.mail.primitives.span import BLOCK, Span, copy, first, matches, span_of
from bayesgate.mail.primitives.steps import step
from bayesgate.mail.primitives.utf8 import read_character
from bayesgate.mail.workspace import LINKS, MAX_LIST, TEXT, Field, Workspace

VISIBLE, BLANK, INVISIBLE = range(3)
# Preheaders are padded with hundreds of these. Other invisible characters are left to the tokenizer.
_BLANKS: Final = [0x85, 0xA0, *range(0x2000, 0x200B), 0x2028, 0x2029, 0x202F, 0x205F, 0x2800, 0x3000]
_INVISIBLES: Final = [0xAD, 0x34F, 0x61C, 0x180E, *range(0x200B, 0x2010), *range(0x2060, 0x2065)]
APPEARANCE: Final = np.zeros(0x3001, np.uint8)
APPEARANCE[_BLANKS] = BLANK
APPEARANCE[_INVISIBLES] = INVISIBLE
BYTE_ORDER_MARK: Final = 0xFEFF

# A link's host and the start of its path say what it is. Once the field is half full, the host must do.
MAX_LINK: Final = 256
MAX_LATE_LINK: Final = 64
HTTP, HTTPS, WWW = key(b"http"), key(b"https"), key(b"www")
ENDS_SENTENCE: Final = np.array([byte in b".,;:!?')]" for byte in range(256)])


@step
def appearance(point: int) -> int:
    if (point == MISSING) | (point == BYTE_ORDER_MARK):
        return INVISIBLE
    return int(APPEARANCE[point]) if point < len(APPEARANCE) else VISIBLE


@step
def _plain_run_end(data: Span, at: int) -> int:
    """The end of the printable ASCII from `at` on that has no two spaces in a row."""
    while at < len(data):
        plain = matches(data, at, chars.SPACE, chars.TILDE)
        spaces = matches(data, at, chars.SPACE, chars.SPACE)
        length = first(~plain | (spaces & spaces << 1))
        at += length
        if length < BLOCK or data[at - 1] == chars.SPACE:
            break
    return at


@step
def _write_gap(out: Span, used: int, gap: int) -> int:
    """Write a space or a line break, unless one is there already. A line break replaces a space."""
    if out[used - 1] > chars.SPACE:
        out[used] = gap
        return min(used + 1, len(out))
    out[used - 1] = min(out[used - 1], gap)
    return used


@step
def add_gap(field: Field, gap: int) -> None:
    if field.used:
        field.used = _write_gap(span_of(field.data)[: field.limit], field.used, gap)


@step
def append(field: Field, data: Span, line_break: int) -> None:
    """Add as much as the field's limit allows. A run of white space with a line end becomes `line_break`."""
    out = span_of(field.data)[: field.limit]
    used = field.used
    at = 0
    while at < len(data) and used < len(out):
        byte = data[at]
        end = at + 1
        look = BLANK if (byte == chars.SPACE) | ((byte >= chars.TAB) & (byte <= chars.CR)) else INVISIBLE
        if (byte > chars.SPACE) & (byte <= chars.TILDE):
            end = _plain_run_end(data, at)
            used += copy(out[used:], data[at:end])
        elif byte >= chars.HIGH:
            point, size = read_character(data, at)
            end = at + size
            look = appearance(point)
            if look == VISIBLE and used + size > len(out):
                field.limit = used
                break
            while look == VISIBLE and at < end:
                out[used] = data[at]
                used += 1
                at += 1
        if look == BLANK and used > field.value_start:
            used = _write_gap(
                out, used, line_break if (byte == chars.LF) | (byte == chars.CR) else chars.SPACE
            )
        at = end
    field.used = used


@step
def trim(field: Field) -> None:
    if field.used > field.value_start and span_of(field.data)[field.used - 1] <= chars.SPACE:
        field.used -= 1


@step
def start_value(field: Field, separator: int, size: int, capacity: int) -> None:
    """Begin a value of at most `size` bytes, after `separator` unless it is the field's first."""
    trim(field)
    if separator == chars.LF and field.used + size > capacity:
        field.is_full = True
    if field.is_full:
        field.limit = field.value_start = field.used
        return
    if field.used or separator != chars.LF:
        span_of(field.data)[field.used] = separator
        field.used += 1
    field.value_start = field.used
    field.limit = field.used + size


@step
def add_link(space: Workspace, target: Span) -> None:
    links = space.fields[LINKS]
    start_value(links, chars.LF, MAX_LINK if links.used < MAX_LIST // 2 else MAX_LATE_LINK, MAX_LIST)
    append(links, target, chars.SPACE)


@step
def _next_url(text: Span, at: int) -> int:
    """Where the next http://, https:// or www. starts."""
    start = at
    while at < len(text):
        hits = matches(text, at, chars.COLON, chars.COLON) & matches(text, at + 1, chars.SLASH, chars.SLASH)
        letters = matches(text, at, chars.W, chars.W) | matches(text, at, chars.UPPER_W, chars.UPPER_W)
        hits |= letters & matches(text, at + 1, chars.DOT, chars.DOT)
        if hits == 0:
            at += BLOCK
            continue
        at += first(hits)
        if text[at] == chars.COLON:
            begin = at - 5 if text[at - 1] | chars.LOWER == chars.S else at - 4
            scheme = key(text[begin:at])
            is_url = ((scheme == HTTP) | (scheme == HTTPS)) & (text[at + 2] == chars.SLASH)
            is_url &= text[at + 3] > chars.SPACE
        else:
            begin = at - 2
            is_url = key(text[begin : at + 1]) == WWW and not is_letter(text[begin - 1])
            is_url &= (text[begin - 1] != chars.AT) & (is_letter(text[at + 2]) | is_digit(text[at + 2]))
        if is_url and begin >= start:
            return begin
        at += 1
    return len(text)


@step
def _url_end(text: Span, at: int) -> int:
    """A URL runs to the first byte that it cannot hold, less the punctuation of the sentence around it."""
    while True:
        stops = ~matches(text, at, chars.HASH, chars.TILDE) & ~matches(text, at, chars.BANG, chars.BANG)
        stops |= matches(text, at, chars.LESS, chars.LESS) | matches(text, at, chars.GREATER, chars.GREATER)
        at += first(stops)
        if first(stops) < BLOCK:
            break
    while ENDS_SENTENCE[text[at - 1]]:
        at -= 1
    return at


@step
def add_text(space: Workspace, which: int, text: Span) -> None:
    """Add text without its URLs to TEXT or HIDDEN. The URLs that a reader sees go to the links."""
    field = space.fields[which]
    at = 0
    while at < len(text) and field.used < field.limit:
        start = _next_url(text, at)
        append(field, text[at:start], chars.LF)
        if start == len(text):
            break
        at = _url_end(text, start)
        if which == TEXT:
            add_link(space, text[start:at])
        add_gap(field, chars.SPACE)
