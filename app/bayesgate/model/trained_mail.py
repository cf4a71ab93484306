"""Which messages a table was trained on, as a Bloom filter of ten bits for each.

It never misses a message that was trained on. It wrongly claims about one in a hundred others.
"""

from base64 import b64decode, b64encode
from collections.abc import Iterable
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

_BITS_A_MESSAGE: Final = 10
_PROBES: Final = 7
_LEAST_BYTES: Final = 64


def digests_of(identities: Iterable[bytes]) -> NDArray[np.uint64]:
    return np.frombuffer(b"".join(each[:8] for each in identities), "<u8")


def recorded(digests: NDArray[np.uint64]) -> str:
    """The `learned` of a table's provenance."""
    bits = np.zeros(8 * max(_LEAST_BYTES, len(digests) * _BITS_A_MESSAGE // 8), np.bool_)
    bits[_places(digests, len(bits))] = True
    return b64encode(np.packbits(bits).tobytes()).decode()


def among_trained(provenance: dict[str, Any], digests: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """All False for a table that has no such record."""
    bits = np.unpackbits(np.frombuffer(b64decode(provenance.get("learned", "")), np.uint8))
    if not len(bits):
        return np.zeros(len(digests), np.bool_)
    return np.asarray(bits[_places(digests, len(bits))].all(axis=1))


def _places(digests: NDArray[np.uint64], size: int) -> NDArray[np.uint64]:
    start, stride = digests >> np.uint64(32), digests & np.uint64(0xFFFF_FFFF)
    places = start[:, None] + stride[:, None] * np.arange(_PROBES, dtype=np.uint64)
    return np.asarray(places % np.uint64(size))
