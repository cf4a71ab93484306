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
    def __init__(self, files: Sequence[int]) -> None:
        self._files, self._rewrite_at = files, 0
        self._followed: Sequence[TrackedDict] = ()

    def append(self, sources: Sequence[TrackedDict], published: LogEnd, *, afresh: bool) -> LogEnd:
        """Write past what workers may be reading, which ends at `published`. Gives the new end."""
        generation, length = published
        if afresh := afresh or length > self._rewrite_at:
            generation, length, self._followed = generation + 1, 0, ()
        with open(self._files[generation % 2], "r+b", closefd=False) as file:
            file.seek(length)
            for place, source in enumerate(sources):
                changes = source.take_changes()
                if (is_whole := changes is None or source not in self._followed) or changes:
                    pickle.dump((place, is_whole, source.entries if is_whole else changes), file)
            length = file.truncate()
        if afresh:
            self._rewrite_at = 2 * length + _LEAST_REWRITE_BYTES
        self._followed = sources
        return LogEnd(generation, length)


class LookupsReader:
    def __init__(self, files: Sequence[int]) -> None:
        self._files, self._end = files, LogEnd()
        self._lookups = Lookups({}, {}, {})

    def read_to(self, end: LogEnd) -> Lookups:
        start = self._end.length if end.generation == self._end.generation else 0
        unread = io.BytesIO(os.pread(self._files[end.generation % 2], end.length - start, start))
        while unread.tell() < end.length - start:
            place, is_whole, changes = pickle.load(unread)
            entries = self._lookups[place]
            if is_whole:
                entries.clear()
            entries.update(changes)
            for key in [key for key, value in changes.items() if value is None]:
                del entries[key]
        self._end = end
        return self._lookups
