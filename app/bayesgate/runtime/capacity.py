"""Bound the mail that a worker holds in memory: each message, and all together.

A compressed message that passes either bound is refused at that point, however far it would have expanded.
"""

import asyncio
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Final

import pyzstd

from bayesgate.errors import BayesgateError, InvalidInputError, TooLargeError, UnavailableError
from bayesgate.settings import Settings

# A flood of large messages must leave room for ordinary ones.
_ORDINARY_BYTES: Final = 128 * 1024
_SHARE_FOR_LARGE: Final = 0.9
# For each format: its decompressor, and an amount of input that cannot expand past about 8 MB.
_FORMATS: Final[dict[bytes, tuple[Callable[[], Any], int]]] = {
    b"zlib": (zlib.decompressobj, 8192),
    b"deflate": (zlib.decompressobj, 8192),
    b"gzip": (lambda: zlib.decompressobj(16 + zlib.MAX_WBITS), 8192),
    b"zstd": (pyzstd.ZstdDecompressor, 256),
}
# How long one message may expand before other callers get a turn.
_TURN_SECONDS: Final = 0.002


@dataclass(slots=True)
class Capacity:
    settings: Settings
    count: Callable[[str], None]
    held: int = 0

    def refusal(self) -> UnavailableError:
        self.count("shed")
        return UnavailableError("the service is past its capacity: try again shortly")


@dataclass(slots=True)
class Holding:
    """The bytes that one request or connection has claimed. Its owner calls `release` when done with them."""

    capacity: Capacity
    claimed: int = 0

    def claim(self, size: int) -> None:
        capacity, share = self.capacity, 1 if self.claimed + size <= _ORDINARY_BYTES else _SHARE_FOR_LARGE
        limit = share * capacity.settings.max_buffered_bytes
        if capacity.held > self.claimed and capacity.held + size > limit:
            raise capacity.refusal()
        capacity.held += size
        self.claimed += size

    def release(self) -> None:
        self.capacity.held -= self.claimed
        self.claimed = 0

    def check_size(self, size: int) -> None:
        limit = self.capacity.settings.max_message_bytes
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
