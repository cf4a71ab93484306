"""Read a compressed file as a stream: gzip, bzip2, xz, zstd, and lz4 as Dovecot or the lz4 program writes it.

The format is known by the first bytes, since Dovecot does not mark it in a file's name.
"""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any, BinaryIO, Final, cast

READ_ERRORS: Final = (OSError, EOFError, zlib.error, lzma.LZMAError)
SUFFIXES: Final = (".gz", ".bz2", ".xz", ".zst", ".lz4")
_DOVECOT_LZ4: Final = b"Dovecot-LZ4\x0d\x2a\x9b\xc5"
_MAX_LZ4_CHUNK: Final = 1024 * 1024  # Dovecot's own limit
# zstd's decompressor has no limit on its output, but this much input gives 16 MB at most.
_ZSTD_INPUT_BYTES: Final = 512
_CUT_SHORT: Final = "the compressed data ended before its end"


def _zstd_chunks(file: IO[bytes]) -> Iterator[bytes]:
    import zstandard

    decompressor = zstandard.ZstdDecompressor()
    try:
        data = file.read(_ZSTD_INPUT_BYTES)
        while data:
            frame = decompressor.decompressobj()
            while not frame.eof:
                if not data:
                    raise EOFError(_CUT_SHORT)
                yield frame.decompress(data)
                data = frame.unused_data or file.read(_ZSTD_INPUT_BYTES)
    except zstandard.ZstdError as error:
        raise OSError(f"damaged zstd data ({error})") from None


def _lz4_chunks(file: IO[bytes]) -> Iterator[bytes]:
    import lz4.frame

    try:
        frames = lz4.frame.open(file)
        yield from iter(lambda: frames.read(_MAX_LZ4_CHUNK), b"")
    except RuntimeError:
        raise OSError("damaged lz4 data") from None


def _dovecot_lz4_chunks(file: IO[bytes]) -> Iterator[bytes]:
    """After the magic comes the size of the largest chunk, then each chunk behind its compressed size."""
    import lz4.block

    largest = min(int.from_bytes(file.read(len(_DOVECOT_LZ4) + 4)[-4:]), _MAX_LZ4_CHUNK)
    while prefix := file.read(4):
        size = int.from_bytes(prefix)
        chunk = file.read(min(size, 2 * _MAX_LZ4_CHUNK))
        if len(prefix) < 4 or len(chunk) < size:
            raise EOFError(_CUT_SHORT)
        try:
            yield lz4.block.decompress(chunk, uncompressed_size=largest)
        except (lz4.block.LZ4BlockError, ValueError):
            raise OSError("damaged lz4 data") from None


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


_OPENERS: Final[dict[bytes, Callable[[IO[bytes]], object]]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ\0": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: io.BufferedReader(_Chunks(_zstd_chunks(file))),
    b"\x04\x22\x4d\x18": lambda file: io.BufferedReader(_Chunks(_lz4_chunks(file))),
    _DOVECOT_LZ4: lambda file: io.BufferedReader(_Chunks(_dovecot_lz4_chunks(file))),
}
MAGIC: Final = tuple(_OPENERS)


def decompressed(file: BinaryIO) -> BinaryIO:
    head = cast(io.BufferedReader, file).peek(len(_DOVECOT_LZ4))
    if not head.startswith(MAGIC):
        return file
    return cast(BinaryIO, _OPENERS[next(filter(head.startswith, MAGIC))](file))


def without_suffix(name: str) -> str:
    return name.rpartition(".")[0] if name.endswith(SUFFIXES) else name
