"""Copy the keeper's look-ups (rules, correspondents, personal state) to the workers.

The keeper appends each change to a file in memory, and a worker reads on from where it stopped.
Once the changes outweigh the entries, the keeper starts the other file with the entries whole.
"""

import io
import os
import pickle
from collections.abc import Sequence
from typing import Final, NamedTuple

from bayesgate.scoring.state import Lookups
from bayesgate.tracked_dict import TrackedDict

_LEAST_REWRITE_BYTES: Final = 1 << 20


class LogEnd(NamedTuple):
    generation: int = 0  # its parity is the file
    length: int = 0


class LookupsWriter:
    def __init__(self, files: tuple[int, int]) -> None:
        self._files = files
        self._sources: Sequence[TrackedDict | None] = (None,) * len(Lookups._fields)
        self._end = LogEnd()
        self._rewrite_at = 0

    def append(self, sources: Sequence[TrackedDict], published: LogEnd) -> LogEnd:
        """Write past what workers may be reading, which ends at `published`. Gives the new end."""
        rewrite = self._end != published or published.length >= self._rewrite_at
        batch = []
        for place, (source, known) in enumerate(zip(sources, self._sources, strict=True)):
            changes = source.take_changes()
            if rewrite or changes is None or source is not known:
                batch.append((place, True, source.entries))
            elif changes:
                batch.append((place, False, changes))
        if batch:
            generation, start = LogEnd(published.generation + 1) if rewrite else published
            content = pickle.dumps(batch)
            self._end = LogEnd(generation, start + len(content))  # if this is never published, rewrite
            file, written = self._files[generation % 2], 0
            if rewrite:
                os.ftruncate(file, 0)
            while written < len(content):
                written += os.pwrite(file, content[written:], start + written)
            if rewrite:
                self._rewrite_at = 2 * len(content) + _LEAST_REWRITE_BYTES
        self._sources = sources
        return self._end


class LookupsReader:
    def __init__(self, files: tuple[int, int]) -> None:
        self._files = files
        self._end = LogEnd()
        self._lookups = Lookups({}, {}, {})

    def read_to(self, end: LogEnd) -> Lookups:
        if end == self._end:
            return self._lookups
        start = self._end.length if end.generation == self._end.generation else 0
        unread = io.BytesIO(os.pread(self._files[end.generation % 2], end.length - start, start))
        while unread.tell() < end.length - start:
            for place, is_whole, changes in pickle.load(unread):
                entries = self._lookups[place]
                if is_whole:
                    entries.clear()
                for key, value in changes.items():
                    if value is None:
                        entries.pop(key, None)
                    else:
                        entries[key] = value
        self._end = end
        return self._lookups
