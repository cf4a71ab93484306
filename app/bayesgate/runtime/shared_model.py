"""The live model in shared memory: the keeper posts it, and every worker scores from the same copy.

Workers hold a shared file lock while they look, and the keeper an exclusive one while it writes, so
nobody sees half a change. The kernel drops the lock of a process that dies. The supervisor replaces a worker
that freezes with it, and while a frozen keeper has it, workers refuse to score, which lets mail through.
"""

import fcntl
import mmap
import os
import pickle
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Final

import numba
import numpy as np
from numpy.typing import NDArray

from bayesgate.errors import UnavailableError
from bayesgate.jit import compiled
from bayesgate.model import Model, ModelSettings, Scorer
from bayesgate.runtime.shared_lookups import LogEnd, LookupsReader, LookupsWriter
from bayesgate.scoring.classifier import Classifier
from bayesgate.scoring.state import ScoringState
from bayesgate.tokens import Tokenizer
from bayesgate.tracked_dict import TrackedDict

Bytes = NDArray[np.uint8]

# Nameless files: the notice, two for tables and two for look-ups. One of a pair is in use, the other idle.
FILE_COUNT: Final = 5
_NOTICE, _TABLES, _LOOKUPS = 0, slice(1, 3), slice(3, 5)
_NOTICE_BYTES: Final = 4096  # a serial number, then a pickle of all that is small
_LOCK_NAME: Final = "model.lock"
_ALIGNMENT: Final = 64
_NO_ROWS: Final = np.empty(0, np.int32)
_FIRST_ROW: Final = np.zeros(1, np.int32)
_LOCK_WAIT_SECONDS: Final = 2  # the keeper has the lock for well under a millisecond
_TRY_SHARED: Final = fcntl.LOCK_SH | fcntl.LOCK_NB

_flock: Final[Callable[[int, int], int]] = numba.types.ExternalFunction(
    "flock", numba.int32(numba.int32, numba.int32)
)


def _nameless_file() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("bayesgate")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def _write_table(descriptor: int, model: Model) -> None:
    """Through the file, so that the keeper maps only the pages that it later changes."""
    with open(descriptor, "r+b", closefd=False) as file:
        file.seek(0)
        pickle.dump((model.settings, [(array.dtype, array.shape) for array in model.arrays()]), file)
        for array in model.arrays():
            file.seek(-file.tell() % _ALIGNMENT, os.SEEK_CUR)
            file.write(array.data)


def _mapped_table(descriptor: int) -> tuple[ModelSettings, tuple[NDArray[Any], ...]]:
    settings, kinds = pickle.load(memory := mmap.mmap(descriptor, 0))
    arrays: list[NDArray[Any]] = []
    for dtype, shape in kinds:
        memory.seek(-memory.tell() % _ALIGNMENT, os.SEEK_CUR)
        arrays.append(np.ndarray(shape, dtype, memory, memory.tell()))
        memory.seek(arrays[-1].nbytes, os.SEEK_CUR)
    return settings, tuple(arrays)


def _as_rows(array: NDArray[Any]) -> Bytes:
    return array.reshape(-1).view(np.uint8).reshape(len(array), array.strides[0])


@compiled
def _copy_under_lock(
    lock: int, sources: tuple[Bytes, ...], targets: tuple[Bytes, ...], rows: tuple[NDArray[np.int32], ...]
) -> None:
    """Bounds are not checked: the caller sees to it that each target has room. Row -1 is none."""
    # Compiled, so that the lock is never held by a thread that waits for the interpreter.
    while _flock(lock, fcntl.LOCK_EX):
        pass
    for i in range(len(rows)):
        source, target = sources[i], targets[i]
        for row in rows[i]:
            for column in range(source.shape[1] if row >= 0 else 0):
                target[np.uint64(row), np.uint64(column)] = source[np.uint64(row), np.uint64(column)]
    _flock(lock, fcntl.LOCK_UN)


class SharedModelWriter:
    scoring: ScoringState  # as last posted

    def __init__(self, folder: Path) -> None:
        self._lock = os.open(folder / _LOCK_NAME, os.O_CREAT | os.O_RDWR, 0o600)
        self.files = [_nameless_file() for _ in range(FILE_COUNT)]
        os.ftruncate(self.files[_NOTICE], _NOTICE_BYTES)
        self._notice = np.frombuffer(mmap.mmap(self.files[_NOTICE], 0), np.uint8).reshape(1, -1)
        self._lookups, self._lookups_end = LookupsWriter(self.files[_LOOKUPS]), LogEnd()
        self.model: Model | None = None  # None unless the last post succeeded
        self.table_size = self._serial = self._table_number = 0
        self._waiting_since: float | None = None

    def post(self, model: Model, scoring: ScoringState, lookups: Sequence[TrackedDict]) -> None:
        """After a post that failed, all is written afresh."""
        posted, self.model = self.model, None
        changed, number, tables = model.table.take_changes(), self._table_number, self.files[_TABLES]
        try:
            if changed is None or posted is not model:
                changed, number = (_NO_ROWS,) * len(model.arrays()), number + 1
                _write_table(tables[number % 2], model)
                self._sources = tuple(map(_as_rows, model.arrays()))
                self._targets = *map(_as_rows, _mapped_table(tables[number % 2])[1]), self._notice
            lookups_end = self._lookups.append(lookups, self._lookups_end, afresh=posted is None)
        except OSError as error:
            raise UnavailableError(f"the model does not fit into shared memory: {error.strerror}") from error
        self._serial += 1
        content = pickle.dumps((number, scoring, model.summary(), lookups_end))
        notice = self._serial.to_bytes(8, "little") + content
        if len(notice) > _NOTICE_BYTES:
            raise ValueError(f"the notice of a change takes {len(notice)} bytes, and has {_NOTICE_BYTES}")
        sources = *self._sources, np.ndarray((1, len(notice)), np.uint8, bytearray(notice))
        self._waiting_since = time.monotonic()
        _copy_under_lock(self._lock, sources, self._targets, (*changed, _FIRST_ROW))
        self._waiting_since = None
        if number != self._table_number:
            os.ftruncate(tables[self._table_number % 2], 0)
        self.model, self.scoring, self.table_size = model, scoring, model.size
        self._table_number, self._lookups_end = number, lookups_end

    def is_held_up(self) -> bool:
        """Whether a change has been waiting for a worker to let go of the lock."""
        since = self._waiting_since
        return since is not None and time.monotonic() - since > _LOCK_WAIT_SECONDS

    def close(self) -> None:
        for descriptor in (self._lock, *self.files):
            os.close(descriptor)


class SharedModelReader:
    """`with reader as classifier:` gives the live model, which stands still until the block ends."""

    def __init__(self, folder: Path, files: Sequence[int]) -> None:
        self._lock = os.open(folder / _LOCK_NAME, os.O_CREAT | os.O_RDWR, 0o600)
        self._notice = memoryview(mmap.mmap(files[_NOTICE], 0))
        self._tables, self._lookups = files[_TABLES], LookupsReader(files[_LOOKUPS])
        self._posted = self._notice[:8].cast("Q")
        self._seen = self._table_number = 0
        self._patience: float = _LOCK_WAIT_SECONDS
        self.classifier: Classifier  # as last seen
        self.latest()

    def close(self) -> None:
        os.close(self._lock)

    def __enter__(self) -> Classifier:
        self._take_lock()
        if self._posted[0] != self._seen:
            try:
                self._refresh()
            except BaseException:
                self.__exit__()
                raise
        return self.classifier

    def __exit__(self, *_: object) -> None:
        fcntl.flock(self._lock, fcntl.LOCK_UN)

    def latest(self) -> Classifier:
        """For its scoring and prior only: its counts may be read only inside the block."""
        if self._posted[0] == self._seen:
            return self.classifier
        with self as classifier:
            return classifier

    def _take_lock(self) -> None:
        deadline = 0.0
        while True:
            try:
                return fcntl.flock(self._lock, _TRY_SHARED)
            except BlockingIOError:
                deadline = deadline or time.monotonic() + self._patience
            if time.monotonic() >= deadline:
                self._patience = 0  # until the keeper has moved on, nobody else waits
                raise UnavailableError("the keeper is frozen in the middle of a change: restart the service")
            time.sleep(0.00005)

    def _refresh(self) -> None:
        number, scoring, summary, lookups_end = pickle.loads(self._notice[8:])
        if number != self._table_number:
            try:
                self._settings, self._arrays = _mapped_table(self._tables[number % 2])
            except OSError as error:
                raise UnavailableError(f"cannot map the new model: {error.strerror}") from error
            self.tokenizer, self._table_number = Tokenizer(self._settings.tokens), number
        scorer = Scorer(self._settings, summary, self._arrays)
        self.classifier = Classifier(self.tokenizer, scorer, scoring, self._lookups.read_to(lookups_end))
        self._seen, self._patience = self._posted[0], _LOCK_WAIT_SECONDS
