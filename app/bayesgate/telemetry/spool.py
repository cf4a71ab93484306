"""A ring in shared memory that carries one worker's verdicts to the keeper.

The worker never waits, and the keeper can collect at any moment, so a report finds a verdict that
was given just before it. Each end writes only its own position, so the ring needs no lock.
"""

import marshal
import mmap
import os
from typing import Any, Final

# Some 12,000 records: more than a second of the most that a worker can score.
_RING_BYTES: Final = 4 << 20
_SPOOL_BYTES: Final = mmap.ALLOCATIONGRANULARITY + _RING_BYTES
_LENGTH_BYTES: Final = 4
_WRITTEN, _TAKEN = 0, 1


class Spool:
    def __init__(self, file: int, worker: int) -> None:
        memory = memoryview(mmap.mmap(file, _SPOOL_BYTES, offset=worker * _SPOOL_BYTES))
        self._positions = memory[:16].cast("Q")  # in bytes since the start; they never wrap
        self._ring = memory[-_RING_BYTES:]

    def put(self, records: list[tuple[Any, ...]]) -> bool:
        """False if there is no room for them all. They hold only Python's built-in types."""
        content = marshal.dumps(records, 2)  # later versions spend time looking for repeated objects
        content = len(content).to_bytes(_LENGTH_BYTES) + content
        positions, size = self._positions, len(content)
        written = positions[_WRITTEN]
        if written + size - positions[_TAKEN] > _RING_BYTES:
            return False
        start = written % _RING_BYTES
        if (room := _RING_BYTES - start) >= size:
            self._ring[start : start + size] = content
        else:
            self._ring[start:], self._ring[: size - room] = content[:room], content[room:]
        positions[_WRITTEN] = written + size
        return True

    def take(self) -> list[tuple[Any, ...]]:
        taken, written = self._positions[_TAKEN], self._positions[_WRITTEN]
        start = taken % _RING_BYTES
        end = start + written - taken
        content = b"".join((self._ring[start:end], self._ring[: max(0, end - _RING_BYTES)]))
        self._positions[_TAKEN] = written
        records: list[tuple[Any, ...]] = []
        at = 0
        while at < len(content):
            begin = at + _LENGTH_BYTES
            at = begin + int.from_bytes(content[at:begin])
            records += marshal.loads(content[begin:at])
        return records


def create_spools(file: int, workers: int) -> list[Spool]:
    """The keeper's ends. Call it before a worker opens its own."""
    os.ftruncate(file, workers * _SPOOL_BYTES)
    return [Spool(file, worker) for worker in range(workers)]
