"""Convert the pieces that are not UTF-8. w3lib decodes; this chooses the label that it is given."""

import re
import struct
from functools import lru_cache
from itertools import islice
from typing import Final

from w3lib.encoding import html_encoding, html_to_unicode, resolve_encoding

from bayesgate.mail.primitives.utf8 import DENSE, JIS, MAYBE_UTF8, READY
from bayesgate.mail.workspace import DECODED_BYTES, MAX_LABEL, PIECE

PIECE_LAYOUT: Final = struct.Struct(f"3q16xq{MAX_LABEL}s")  # start, end, shape, label size, label
PIECE_RANGE: Final = struct.Struct("2q")

WESTERN: Final = "windows-1252"
# A piece gets here only if it is not UTF-8, and the other two would turn its text into nothing.
USELESS_CODECS: Final = (None, "utf-8", "replacement", "x-user-defined")
# Guessing is slow, so it gets a few runs of whole two-byte characters.
SAMPLE_RUN: Final = re.compile(rb"[\x80-\xff][\x30-\xff](?:[\x80-\xff][\x30-\xff]){0,31}")
SAMPLE_RUNS: Final = 16
# w3lib takes its hint from a top-level domain. Without it, a few Chinese characters pass for Korean.
# With it, Big5 and Shift_JIS pass for GBK, so a sample that can speak for itself gets none.
CHINESE_HINT: Final = "http://example.cn/"
SHORT_SAMPLE: Final = 14


@lru_cache(maxsize=256)
def _usable(label: bytes) -> str | None:
    name = label.decode("ascii", "ignore")
    codec = resolve_encoding(name)
    if codec in USELESS_CODECS:
        return None
    return WESTERN if codec == "cp1252" else name


def _guess(data: bytes) -> str:
    sample = b" ".join(run[0] for run in islice(SAMPLE_RUN.finditer(data), SAMPLE_RUNS))
    return html_encoding(None, sample, url=CHINESE_HINT if len(sample) < SHORT_SAMPLE else None)


def to_utf8(data: bytes, charset: str) -> bytes:
    return html_to_unicode(f"text/plain; charset={charset}", data)[1].encode()


def convert_pieces(pieces: memoryview, count: int, pool: memoryview) -> None:
    """Put the UTF-8 of each such piece in the upper part of the pool, and point the piece at it."""
    used = DECODED_BYTES
    prevailing = None
    # Backwards, so that a raw 8-bit header can take the charset of the body.
    for offset in range((count - 1) * PIECE.itemsize, -1, -PIECE.itemsize):
        start, end, shape, label_size, label = PIECE_LAYOUT.unpack_from(pieces, offset)
        if shape == READY and prevailing:
            continue
        charset = _usable(label[:label_size]) if label_size else None
        if charset and charset != WESTERN:
            prevailing = charset
        if shape == READY:
            continue
        data = pool[start:end].tobytes()
        if shape == JIS:
            charset = "iso-2022-jp"
        elif charset is None or charset == WESTERN:
            # Mailers put a Western label on anything, so the bytes count for more.
            if shape == MAYBE_UTF8:
                continue
            if shape == DENSE:
                charset = prevailing = prevailing or _guess(data)
            charset = charset or prevailing or WESTERN
        text = to_utf8(data, charset)[: len(pool) - used]
        pool[used : used + len(text)] = text
        PIECE_RANGE.pack_into(pieces, offset, used, used + len(text))
        used += len(text)
