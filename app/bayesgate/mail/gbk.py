"""Convert GBK inside the first kernel, since most Chinese mail is in it. All odd cases are left to Python."""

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

LABELS: Final = table_of(dict.fromkeys(["gb2312", "gbk", "gb18030"], 1))


@cache
def gbk_table() -> NDArray[np.uint16]:
    """The code point of each pair of bytes, as the library decodes it, and 0 where there is none."""
    pairs = np.add.outer(np.arange(0x81, 0xFF) << 8, np.r_[0x40:0x7F, 0x80:0xFF]).ravel()
    text = to_unicode(pairs.astype(">u2").tobytes(), "gbk")
    table = np.zeros(1 << 16, np.uint16)
    table[pairs] = np.frombuffer(text.encode("utf-16-le"), "<u2")
    return table


@step
def _convert(space: Workspace, data: Span, out: Span) -> int:
    """The size of the UTF-8, or MISSING if the table lacks a character or there is no room."""
    at = used = 0
    while at < len(data):
        if data[at] < chars.HIGH:
            end = find_between(data, at, chars.HIGH, 0xFF)
            used += copy(out[used:], data[at:end])
            at = end
            continue
        point = int(space.gbk[data[at] << 8 | data[at + 1]])
        if point == 0:
            return MISSING
        used = write_character(out, used, point)
        at += 2
    return used if used < len(out) else MISSING


@step
def convert_gbk(space: Workspace, piece: Piece) -> None:
    label = span_of(piece.label)[: piece.label_size]
    if (piece.shape == DENSE) | (piece.shape == SPARSE) and look_up(LABELS, key(label)) != MISSING:
        size = _convert(space, span_of(space.pool)[piece.start : piece.end], free_pool(space))
        if size != MISSING:
            piece.start = space.pool_used
            space.pool_used += size
            piece.end, piece.shape = space.pool_used, READY
