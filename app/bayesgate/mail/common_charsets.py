"""Tell from its bytes and its label whether a piece is UTF-8, and convert GBK and Windows-1252.

Most mail that is not UTF-8 is in those two. All other cases are left to Python, in charsets.py.
"""

from functools import cache
from typing import Final

import numpy as np
from numpy.typing import NDArray
from w3lib.encoding import to_unicode

from bayesgate.mail.mime.pieces import free_pool
from bayesgate.mail.primitives import chars, step
from bayesgate.mail.primitives.scan import (
    MISSING,
    find,
    find_between,
    find_pair,
    key,
    line_end,
    look_up,
    read_character,
    table_of,
    write_character,
)
from bayesgate.mail.primitives.span import Span, copy, span_of
from bayesgate.mail.workspace import Piece, Workspace

# The shape of a piece's bytes. All but the first need converting.
READY: Final = 0  # ASCII or UTF-8
MAYBE_UTF8: Final = 1  # passes for UTF-8, perhaps by chance, under another label
SPARSE: Final = 2  # single high bytes among ASCII, as in Western text
DENSE: Final = 3  # runs of high bytes, as in Chinese
MIXED: Final = 4  # UTF-8 with other bytes in it, such as a footer that a list added
ISO_2022: Final = 5  # has the escape sequences of ISO-2022-JP or ISO-2022-KR
UTF7: Final = 6
HZ: Final = 7

UTF8_LABEL, UTF16_LABEL, GB_LABEL = key(b"utf-8"), key(b"utf-16"), key(b"gb")
SEVEN_BIT_LABELS: Final = table_of(
    dict.fromkeys(["utf-7", "utf7", "unicode-1-1-utf-7", "csunicode11utf7", "x-unicode-2-0-utf-7"], UTF7)
    | dict.fromkeys(["hz-gb-2312", "hz-gb2312", "hz"], HZ)
)
# Characters outside ASCII that are enough to judge by, and the bytes at the end that may be a footer.
SAMPLE: Final = 128
FOOTER: Final = 256


@step
def _seven_bit_shape(data: Span, label: Span) -> int:
    if find_pair(data, 0, chars.ESCAPE, chars.DOLLAR) < len(data):
        return ISO_2022
    if key(label[:2]) == GB_LABEL and find_pair(data, 0, chars.TILDE, chars.OPEN_BRACE) < len(data):
        return HZ
    return max(look_up(SEVEN_BIT_LABELS, key(label)), READY)


@step
def _is_utf8(data: Span) -> bool:
    """The data may start in the middle of a character."""
    at = 0
    while at < 3 and chars.HIGH <= data[at] < 0xC0:
        at += 1
    while at < len(data):
        if data[at] < chars.HIGH:
            at = find_between(data, at, chars.HIGH, 0xFF)
            continue
        point, size = read_character(data, at)
        if point == MISSING:
            return False
        at += size
    return True


@step
def shape_of(data: Span, label: Span) -> int:
    if key(label[:6]) == UTF16_LABEL and find(data, 0, 0) < len(data):
        return DENSE
    long = invalid = paired = seen = opening = opening_long = 0
    at = find_between(data, 0, chars.HIGH, 0xFF)
    while at < len(data) and seen < SAMPLE:
        point, size = read_character(data, at)
        invalid += point == MISSING
        long += size > 2
        # A repeated byte is a ruled line or a run of no-break spaces.
        paired += (data[at + 1] >= chars.HIGH) & (data[at + 1] != data[at])
        seen += 1
        at += size
        if data[at] < chars.HIGH:
            following = find_between(data, at, chars.HIGH, 0xFF)
            if invalid == 0 and line_end(data[:following], at) < following:
                opening, opening_long = seen, long  # whole lines of valid UTF-8
            at = following
    if seen == 0:
        return _seven_bit_shape(data, label)
    is_labelled = key(label) == UTF8_LABEL
    # Other charsets often pass for two-byte characters, and hardly ever for two longer ones.
    is_utf8 = long >= 2 * max(invalid, 1) or (3 * invalid <= seen and (is_labelled or len(label) == 0))
    if is_utf8 and invalid == 0:
        return READY if _is_utf8(data[max(at, len(data) - FOOTER) :]) else MIXED
    if is_utf8 or (invalid and (opening_long >= 2 or (opening and is_labelled))):
        return MIXED
    if 3 * invalid <= seen:
        return MAYBE_UTF8
    return DENSE if paired >= 2 and 3 * paired > seen else SPARSE


# A label leads to the size of the characters outside ASCII.
WIDTHS: Final = table_of(
    dict.fromkeys(["gb2312", "gbk", "gb18030"], 2)
    | dict.fromkeys(["iso-8859-1", "us-ascii", "windows-1252"], 1)
)
# Byte order marks start with this byte or a higher one, and count for more than a label.
MARK: Final = 0xEF


@cache
def code_points() -> NDArray[np.uint16]:
    """The code point of each Western byte and pair of GBK, as the library decodes it, or 0."""
    pairs = np.add.outer(np.arange(0x81, 0xFF) << 8, np.r_[0x40:0x7F, 0x80:0xFF]).ravel()
    text = to_unicode(pairs.astype(">u2").tobytes(), "gbk")
    table = np.zeros(1 << 16, np.uint16)
    table[pairs] = np.frombuffer(text.encode("utf-16-le"), "<u2")
    western = to_unicode(bytes(range(0x100)), "windows-1252")
    table[:0x100] = np.frombuffer(western.encode("utf-16-le"), "<u2")
    return table


@step
def _convert(space: Workspace, data: Span, width: int, out: Span) -> int:
    """The size of the UTF-8, or MISSING if the table lacks a character or there is no room."""
    at = used = 0
    while at < len(data):
        if data[at] < chars.HIGH:
            end = find_between(data, at, chars.HIGH, 0xFF)
            used += copy(out[used:], data[at:end])
            at = end
            continue
        point = int(space.code_points[data[at] if width == 1 else data[at] << 8 | data[at + 1]])
        if point == 0:
            return MISSING
        used = write_character(out, used, point)
        at += width
    return used if used < len(out) else MISSING


@step
def convert_common(space: Workspace, piece: Piece) -> None:
    if (piece.shape != DENSE) & (piece.shape != SPARSE):
        return
    data = span_of(space.pool)[piece.start : piece.end]
    width = look_up(WIDTHS, key(span_of(piece.label)[: piece.label_size]))
    # Mailers put a Western label on anything, so it holds only for bytes that look Western.
    if width == 2 or (width == 1 and piece.shape == SPARSE and data[0] < MARK):
        size = _convert(space, data, width, free_pool(space))
        if size != MISSING:
            piece.start = space.pool_used
            space.pool_used += size
            piece.end, piece.shape = space.pool_used, READY
