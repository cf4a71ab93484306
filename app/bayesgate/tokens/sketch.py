"""A sample of a text's words that like texts share: the lowest hashes. No setting changes it."""

from typing import Final
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.mail.primitives import step
from bayesgate.mail.primitives.scan import read_character
from bayesgate.mail.primitives.span import Span, span_of

_SHORTEST_WORD: Final = 4  # in bytes; shorter ones are in every message
_LOWER_OR_SPACE: Final = bytes(
    code if code > 0x7F else ord(chr(code).lower() if chr(code).isalnum() else " ") for code in range(256)
)
_ONES: Final = 0xFFFFFFFF
_CRC_OF_BYTE: Final = np.array([crc32(bytes([byte]), _ONES) ^ _ONES for byte in range(256)])


def sketch_of(text: bytes, size: int) -> bytes:
    """Up to `size` hashes of four bytes. Chinese has no spaces, so it is cut into pairs."""
    lowest = np.full(size, _ONES)
    _keep_lowest(text.decode(errors="ignore").encode().translate(_LOWER_OR_SPACE) + b" ", lowest)
    return lowest[lowest < _ONES].astype(">u4").tobytes()


@compiled
def _keep_lowest(text: bytes, lowest: NDArray[np.int64]) -> None:
    data, at, start, follows_chinese = span_of(text), 0, 0, False
    while at < len(data):
        code, size = (data[at], 1) if data[at] < 0x80 else read_character(data, at)
        is_chinese = 0x3400 <= code <= 0x9FFF
        if is_chinese or code == 0x20 or 0x2000 <= code <= 0x303F or code >= 0xFF00:  # or a space or sign
            if at - start >= _SHORTEST_WORD or (is_chinese and follows_chinese):
                _add(lowest, data[start:at] if at > start else data[at - size : at + size])
            start = at + size
        at, follows_chinese = at + size, is_chinese


@step
def _add(lowest: NDArray[np.int64], word: Span) -> None:
    hashed = _ONES
    for at in range(len(word)):
        hashed = _CRC_OF_BYTE[(hashed ^ word[at]) & 0xFF] ^ hashed >> 8
    hashed ^= _ONES
    for at in range(len(lowest) if hashed < lowest[-1] else 0):
        if hashed == lowest[at]:
            return
        hashed, lowest[at] = max(hashed, lowest[at]), min(hashed, lowest[at])
