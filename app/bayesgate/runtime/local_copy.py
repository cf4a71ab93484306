"""A node's own copy of the live model, from which it can start while PostgreSQL is away."""

import pickle
import time
from base64 import b64decode, b64encode
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Final

from bayesgate.errors import BadTableError, UnavailableError
from bayesgate.ledger.change import LedgerPosition
from bayesgate.ledger.keeper import Keeper
from bayesgate.model import Model, dump_table, load_table
from bayesgate.scoring.state import ScoringState
from bayesgate.store import files
from bayesgate.store.folder import LOCAL_COPY
from bayesgate.tracked_dict import TrackedDict

# Writing takes at most this share of the time: a small table is saved at once, a huge one every half minute.
_SHARE_OF_TIME: Final = 0.02
_RELEASE: Final = version("bayesgate")


class LocalCopy:
    def __init__(self, folder: Path) -> None:
        self._path = folder / LOCAL_COPY
        self._saved: LedgerPosition | None = None
        self._next_at = 0.0

    def refresh(self, keeper: Keeper, *, at_once: bool = False) -> None:
        if not at_once and time.monotonic() < self._next_at:
            return
        began = time.thread_time()
        with keeper.turn():
            live, position = keeper.current()
            if position == self._saved:
                return
            model, provenance, reported = live.model.copy(), live.provenance, live.reported[::-1]
            posted = pickle.dumps((keeper.live_classifier.scoring, keeper.live_classifier.lookups))
        stored = {
            "release": _RELEASE,  # no other can read what is pickled
            "posted": b64encode(posted).decode(),
            "reported": reported,  # so that it can be imported as a table if the database is lost
        }
        files.write_whole(self._path, dump_table(model, provenance, stored))
        self._saved = position
        self._next_at = time.monotonic() + (time.thread_time() - began) / _SHARE_OF_TIME

    def load(self, away: UnavailableError) -> tuple[Model, ScoringState, list[TrackedDict], float]:
        """Also gives when it was saved."""
        if not self._path.exists():
            raise UnavailableError(f"{away}; and this node has no local copy to start from") from away
        with suppress(BadTableError), files.disk_errors(), self._path.open("rb") as file:
            table = load_table(file, self._path.name)
            if table.state and table.state.get("release") == _RELEASE:
                scoring, lookups = pickle.loads(b64decode(table.state["posted"]))
                return table.model, scoring, list(map(TrackedDict, lookups)), self._path.stat().st_mtime
        raise UnavailableError(
            f"{away}; and this node's local copy is damaged or from another release"
        ) from away
