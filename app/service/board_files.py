"""The nameless files behind the board. Apart from it, so that workers can start before NumPy loads."""

import os
import tempfile
from pathlib import Path
from typing import NamedTuple


class BoardFiles(NamedTuple):
    """What a worker inherits. A new table is laid out on the idle side while the other is in use."""

    lock: Path
    control: int
    sides: tuple[int, int]


def create_board_files(folder: Path) -> BoardFiles:
    return BoardFiles(folder.absolute() / "board.lock", _shared_file(), (_shared_file(), _shared_file()))


def _shared_file() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("bayesgate")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())
