"""Tell from its bytes and its label whether a piece is UTF-8, and convert GBK and Windows-1252.

Most mail that is not UTF-8 is in those two. All other cases are left to Python, in charsets.py.
"""

from functools import cache
from typing import Final

import numpy as np
from numpy.typing import NDArray
from w3lib.encoding import to_unicode

from bayesgate.mail import workspace as ws
from bayesgate.mail.mime.pieces import free_pool
from bayesgate.mail.primitives import chars, step
from bayesgate.mail.primitives.scan import MISSING, key, look_up, read_character, table_of, write_character
from bayesgate.mail.primitives.span import HIGH_BYTE, Span, copy, find, has, skip, span_of
from bayesgate.mail.workspace import DENSE, HZ, MIXED, READY, SPARSE, UTF7, Piece, Workspace

# The shape that a label promises.
LABELS: Final = table_of(
    {"utf-8": READY, "gb2312 gbk gb18030": DENSE, "iso-8859-1 us-ascii windows-1252": SPARSE}
    | {"utf-7 utf7 unicode-1-1-utf-7 csunicode11utf7 x-unicode-2-0-utf-7": UTF7}
    | {"hz-gb-2312 hz-gb2312 hz": HZ}
)
UTF16_LABELS: Final = table_of(
    {"utf-16 utf-16be utf-16le unicode unicodefeff unicodefffe csunicode ucs-2 iso-10646-ucs-2": 1}
)
# Characters outside ASCII that are enough to judge by, and the bytes at the end that may be a footer.
SAMPLE: Final = 128
FOOTER: Final = 256


@step
def _is_utf8(data: Span) -> bool:
    """The data may start in the middle of a character."""
    at, point = find(data, skip(data[:3], 0, "[\x80-\xbf]"), HIGH_BYTE), 0
    while at < len(data) and point != MISSING:
        point, size = read_character(data, at)
        at = skip(data, at + size, "[\0-\x7f]")
    return point != MISSING


@step
def _shape_of(data: Span, label: Span, promised: int) -> int:
    # The label may be false. In UTF-16, each letter of the alphabets up to Arabic has such a byte.
    if look_up(UTF16_LABELS, key(label)) != MISSING and find(data, 0, "[\0-\x06]") < len(data):
        return DENSE
    at = find(data, 0, HIGH_BYTE)
    if at == len(data):
        if find(data, 0, "\x1b$") < len(data):
            return ws.ISO_2022
        if has(label, 0, "gb") and find(data, 0, "~{") < len(data):
            return HZ
        return promised if promised >= UTF7 else READY
    long = invalid = paired = seen = opening = opening_long = 0
    # Past a third of the sample, invalid bytes only confirm a label of GBK.
    most_invalid = SAMPLE // 3 if promised == DENSE else SAMPLE
    while at < len(data) and seen < SAMPLE and invalid <= most_invalid:
        point, size = read_character(data, at)
        invalid += point == MISSING
        long += size > 2
        # A repeated byte is a ruled line or a run of no-break spaces.
        paired += (data[at + 1] >= chars.HIGH) & (data[at + 1] != data[at])
        seen += 1
        at += size
        if data[at] < chars.HIGH:
            following = find(data, at, HIGH_BYTE)
            if invalid == 0 and find(data[:following], at, "[\r\n]") < following:
                opening, opening_long = seen, long  # whole lines of valid UTF-8
            at = following
    is_labelled = promised == READY
    # Other charsets often pass for two-byte characters, and hardly ever for two longer ones.
    is_utf8 = long >= 2 * max(invalid, 1) or (3 * invalid <= seen and (is_labelled or len(label) == 0))
    if is_utf8 and invalid == 0:
        return READY if _is_utf8(data[max(at, len(data) - FOOTER) :]) else MIXED
    if is_utf8 or (invalid and (opening_long >= 2 or (opening and is_labelled))):
        return MIXED
    if 3 * invalid <= seen:
        return ws.MAYBE_UTF8
    return DENSE if paired >= 2 and 3 * paired > seen else SPARSE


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
            end = find(data, at, HIGH_BYTE)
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
def settle_charset(space: Workspace, piece: Piece) -> Span:
    """Set the piece's shape, after converting it if that is simple. Gives its bytes as they came."""
    data, label = span_of(space.pool)[piece.start : piece.end], span_of(piece.label)[: piece.label_size]
    promised = look_up(LABELS, key(label))
    shape = piece.shape = _shape_of(data, label, promised)
    is_gbk = (promised == DENSE) & ((shape == DENSE) | (shape == SPARSE))
    # Mailers put a Western label on anything, so it holds only for bytes that look Western and have no mark.
    is_western = (promised == shape == SPARSE) & (not has(data, 0, "[\xef-\xff]"))
    if (is_gbk | is_western) & (piece.field != ws.CALENDAR):
        size = _convert(space, data, 1 + is_gbk, free_pool(space))
        if size != MISSING:
            piece.start, piece.end, piece.shape = space.pool_used, space.pool_used + size, READY
            space.pool_used = piece.end
    return data
