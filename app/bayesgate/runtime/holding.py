"""Hold one request's bytes within the size limit and the service's capacity, and expand them.

A message that passes either bound is refused at that point, however far it would have expanded.
"""

import asyncio
import time
import zlib
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, Final

import pyzstd

from bayesgate.errors import BayesgateError, InvalidInputError, TooLargeError
from bayesgate.runtime.service import Service
from bayesgate.store import files

# For each format: its decompressor, and an amount of input that cannot expand past about 8 MB.
_FORMATS: Final[dict[bytes, tuple[Callable[[], Any], int]]] = {
    b"zlib": (zlib.decompressobj, 8192),
    b"deflate": (zlib.decompressobj, 8192),
    b"gzip": (lambda: zlib.decompressobj(16 + zlib.MAX_WBITS), 8192),
    b"zstd": (pyzstd.ZstdDecompressor, 256),
}
# How long one message may expand before other callers get a turn.
_TURN_SECONDS: Final = 0.002


class Holding:
    """The bytes that one request has claimed. Its owner calls `release` when done with them."""

    __slots__ = ("_service", "claimed")

    def __init__(self, service: Service) -> None:
        self._service = service
        self.claimed = 0

    def claim(self, size: int) -> None:
        self._service.capacity.claim(size, self.claimed)
        self.claimed += size

    def release(self) -> None:
        self._service.capacity.release(self.claimed)
        self.claimed = 0

    def check_size(self, size: int) -> None:
        limit = self._service.settings.max_message_bytes
        if size > limit:
            raise TooLargeError(f"the message is larger than the limit of {limit:,} bytes")

    def hold(self, size: int, whole: int) -> BayesgateError | None:
        """Claim `size` more bytes of a message of `whole`. Past a limit, release all and give the refusal."""
        try:
            self.check_size(whole)
            self.claim(size)
        except BayesgateError as refusal:
            self.release()
            return refusal.with_traceback(None)
        return None

    async def expand(self, packed: bytes, compression: bytes) -> bytes:
        if compression not in _FORMATS:
            raise InvalidInputError("unknown compression: use gzip, zlib or zstd")
        new_decompressor, step = _FORMATS[compression]
        decompressor = new_decompressor()
        pieces, size = [], 0
        turn_began = time.monotonic()
        try:
            for start in range(0, len(packed), step):
                pieces.append(decompressor.decompress(packed[start : start + step]))
                size += len(pieces[-1])
                self.check_size(size)
                self.claim(len(pieces[-1]))
                if decompressor.unused_data:
                    break
                if time.monotonic() - turn_began > _TURN_SECONDS:
                    await asyncio.sleep(0)
                    turn_began = time.monotonic()
        except (zlib.error, pyzstd.ZstdError, EOFError):
            raise InvalidInputError(f"the {compression.decode()} data is damaged") from None
        if not decompressor.eof or decompressor.unused_data:
            raise InvalidInputError(f"the body is not one whole {compression.decode()} stream")
        return b"".join(pieces)


@asynccontextmanager
async def saved_upload(store: Path, pieces: AsyncIterator[bytes]) -> AsyncIterator[Path]:
    """A body that is too large for memory goes to disk as it arrives, and is deleted on leaving."""
    with files.draft(store) as path:
        with files.disk_errors(), path.open("wb") as file:
            async for piece in pieces:
                file.write(piece)
        yield path
