"""A node's own copy of the live model, from which it can start while PostgreSQL is away."""

import time
from pathlib import Path
from typing import Final

from pydantic import TypeAdapter

from app.errors import UnavailableError
from app.model import Model, dump_table, load_table
from app.service.change import Position
from app.service.judge import Standing
from app.service.keeper import Keeper
from app.store import files

# Writing takes at most this share of the time: a small table is saved at once, a huge one every half minute.
_SHARE_OF_TIME: Final = 0.02


class LocalCopy:
    def __init__(self, folder: Path) -> None:
        self._path = folder / "local-copy.json"
        self._saved: Position | None = None
        self._next_at = 0.0

    def refresh(self, keeper: Keeper, *, at_once: bool = False) -> None:
        if not at_once and time.monotonic() < self._next_at:
            return
        began = time.thread_time()
        with keeper.turn():
            live, position = keeper.current()
            if position == self._saved:
                return
            model, standing = live.model.copy(), keeper.standing(live, position)
        stored = standing._asdict() | {"policy": standing.policy.model_dump()}
        files.write_whole(self._path, dump_table(model, {}, stored))
        self._saved, self._next_at = (
            position,
            time.monotonic() + (time.thread_time() - began) / _SHARE_OF_TIME,
        )

    def load(self, away: UnavailableError) -> tuple[Model, Standing, float]:
        """Also gives when it was saved."""
        if not self._path.exists():
            raise UnavailableError(f"{away}; and this node has no local copy to start from") from away
        with files.disk_errors(), self._path.open("rb") as file:
            table = load_table(file, self._path.name)
        standing = TypeAdapter(Standing).validate_python(table.state)
        return table.model, standing, self._path.stat().st_mtime
