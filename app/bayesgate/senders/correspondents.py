"""Remember, as hashes, whom each user has written to, so that the answer reaches them."""

from collections.abc import Sequence
from itertools import islice
from typing import Final

from sqlalchemy import Connection

from bayesgate.senders.history import Correspondence
from bayesgate.store.queries import correspondence
from bayesgate.tracked_dict import TrackedDict

# About 40 MB. The pairs that have been silent longest go first.
MOST_PAIRS: Final = 200_000

Written = Sequence[tuple[str, Sequence[bytes]]]  # users, each with the keys of new pairs


class Correspondents:
    """They belong to the site, so they survive switches."""

    def __init__(self) -> None:
        self.index = TrackedDict()
        self._revokes_revision = self._read_to = 0

    def catch_up(self, db: Connection, newest: int, revokes_revision: int) -> None:
        if self._revokes_revision != revokes_revision:
            self.index, self._revokes_revision, self._read_to = TrackedDict(), revokes_revision, 0
        if newest == self._read_to:
            return
        for revision, at, keys in correspondence.between(db, self._read_to + 1, newest):
            for key in map(bytes.fromhex, keys):
                self.index.put(key, Correspondence(revision, at))
        for key in list(islice(self.index.entries, max(0, len(self.index.entries) - MOST_PAIRS))):
            self.index.put(key, None)
        self._read_to = newest

    def oldest_revision(self) -> int:
        """No entry before this one is needed any more."""
        return next((each.revision for each in self.index.entries.values()), 0)
