"""A node's own copy of the live model, from which it can start while PostgreSQL is away."""

import pickle
import time
from base64 import b64decode, b64encode
from pathlib import Path
from typing import Final

from pydantic import TypeAdapter

from bayesgate.errors import UnavailableError
from bayesgate.learning.change import LedgerPosition
from bayesgate.learning.keeper import Keeper
from bayesgate.model import Model, dump_table, load_table
from bayesgate.scoring.state import ScoringState
from bayesgate.store import files
from bayesgate.store.folder import LOCAL_COPY
from bayesgate.tracked_dict import TrackedDict

# Writing takes at most this share of the time: a small table is saved at once, a huge one every half minute.
_SHARE_OF_TIME: Final = 0.02
_SCORING: Final = TypeAdapter(ScoringState)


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
            model, scoring = live.model.copy(), keeper.scoring(live, position)
            lookups = pickle.dumps([each.entries for each in keeper.lookups(live)])
        stored = {
            "scoring": _SCORING.dump_python(scoring, mode="json"),
            "lookups": b64encode(lookups).decode(),
        }
        files.write_whole(self._path, dump_table(model, {}, stored))
        self._saved, self._next_at = (
            position,
            time.monotonic() + (time.thread_time() - began) / _SHARE_OF_TIME,
        )

    def load(self, away: UnavailableError) -> tuple[Model, ScoringState, list[TrackedDict], float]:
        """Also gives when it was saved."""
        if not self._path.exists():
            raise UnavailableError(f"{away}; and this node has no local copy to start from") from away
        with files.disk_errors(), self._path.open("rb") as file:
            table = load_table(file, self._path.name)
        if not table.state or "scoring" not in table.state:
            raise UnavailableError(f"{away}; and this node's local copy is from an earlier release") from away
        scoring = _SCORING.validate_python(table.state["scoring"])
        lookups = [TrackedDict(entries) for entries in pickle.loads(b64decode(table.state["lookups"]))]
        return table.model, scoring, lookups, self._path.stat().st_mtime
