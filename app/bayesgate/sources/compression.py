"""Read a compressed file as a stream: gzip, bzip2, xz, zstd, and lz4 as Dovecot or the lz4 program writes it.

The format is known by the first bytes, since Dovecot does not mark it in a file's name.
"""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable
from typing import Any, BinaryIO, Final, cast

import lz4.block
import lz4.frame
import pyzstd

_FORMAT_ERRORS: Final = (zlib.error, lzma.LZMAError, pyzstd.ZstdError, lz4.block.LZ4BlockError)
READ_ERRORS: Final = (OSError, EOFError, ValueError, RuntimeError, *_FORMAT_ERRORS)  # lz4 raises RuntimeError
SUFFIXES: Final = (".gz", ".bz2", ".xz", ".zst", ".lz4")
_DOVECOT_LZ4: Final = b"Dovecot-LZ4\x0d\x2a\x9b\xc5"
_MAX_LZ4_CHUNK: Final = 1024 * 1024  # Dovecot's own limit


class _DovecotLz4(io.RawIOBase):
    """After the magic comes the size of the largest chunk, then each chunk behind its compressed size."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._chunk = file, io.BytesIO()
        self._largest = min(int.from_bytes(file.read(len(_DOVECOT_LZ4) + 4)[-4:]), _MAX_LZ4_CHUNK)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (filled := self._chunk.readinto(buffer)) and (prefix := self._file.read(4)):
            size = int.from_bytes(prefix)
            packed = self._file.read(min(size, 2 * _MAX_LZ4_CHUNK))
            if len(prefix) < 4 or len(packed) < size:
                raise EOFError("the compressed data ended before its end")
            self._chunk = io.BytesIO(lz4.block.decompress(packed, uncompressed_size=self._largest))
        return filled


_OPENERS: Final[dict[bytes, Callable[[BinaryIO], object]]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ\0": lzma.open,
    b"\x28\xb5\x2f\xfd": pyzstd.open,
    b"\x04\x22\x4d\x18": lz4.frame.open,
    _DOVECOT_LZ4: lambda file: io.BufferedReader(_DovecotLz4(file)),
}
MAGIC: Final = tuple(_OPENERS)


def decompressed(file: BinaryIO) -> BinaryIO:
    magic = next(filter(cast(io.BufferedReader, file).peek(len(_DOVECOT_LZ4)).startswith, MAGIC), None)
    return cast(BinaryIO, _OPENERS[magic](file)) if magic else file


def without_suffix(name: str) -> str:
    return name.rpartition(".")[0] if name.endswith(SUFFIXES) else name
