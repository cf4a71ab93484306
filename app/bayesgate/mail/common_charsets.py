"""Convert GBK and Windows-1252 inside the first kernel, since most mail that is not UTF-8 is in them.

All odd cases are left to Python.
"""

from functools import cache
from typing import Final

import numpy as np
from numpy.typing import NDArray
from w3lib.encoding import to_unicode

from bayesgate.mail.mime.pieces import free_pool
from bayesgate.mail.primitives import chars
from bayesgate.mail.primitives.scan import MISSING, find_between, key, look_up, table_of
from bayesgate.mail.primitives.span import Span, copy, span_of
from bayesgate.mail.primitives.steps import step
from bayesgate.mail.primitives.utf8 import write_character
from bayesgate.mail.shapes import DENSE, READY, SPARSE
from bayesgate.mail.workspace import Piece, Workspace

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
