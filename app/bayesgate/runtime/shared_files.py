"""The nameless files behind the shared model. Apart from it, so that workers can start before NumPy loads."""

import os
import tempfile
from pathlib import Path
from typing import NamedTuple


class SharedFiles(NamedTuple):
    """What a worker inherits. A new table is laid out on the idle side while the other is in use."""

    lock: Path
    notice: int
    sides: tuple[int, int]
    lookups: tuple[int, int]

    def descriptors(self) -> list[int]:
        return [self.notice, *self.sides, *self.lookups]

    def close(self) -> None:
        for descriptor in self.descriptors():
            os.close(descriptor)


def create_shared_files(folder: Path) -> SharedFiles:
    return SharedFiles(
        folder.absolute() / "model.lock",
        _shared_file(),
        (_shared_file(), _shared_file()),
        (_shared_file(), _shared_file()),
    )


def _shared_file() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("bayesgate")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())
