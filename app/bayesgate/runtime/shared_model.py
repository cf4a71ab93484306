"""The live model in shared memory: the keeper posts it, and every worker scores from the same copy.

Workers hold a shared file lock while they look, and the keeper an exclusive one while it writes, so
nobody sees half a change. The kernel drops the lock of a process that dies. The supervisor replaces a worker
that freezes with it, and while a frozen keeper has it, workers refuse to score, which lets mail through.
"""

import fcntl
import mmap
import os
import pickle
import time
from collections.abc import Callable, Sequence
from typing import Any, Final, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from bayesgate.errors import UnavailableError
from bayesgate.jit import compiled
from bayesgate.model import Model, ModelSettings, Scorer
from bayesgate.runtime.shared_files import SharedFiles
from bayesgate.runtime.shared_lookups import LogEnd, LookupsReader, LookupsWriter
from bayesgate.scoring.classifier import Classifier
from bayesgate.scoring.state import ScoringState
from bayesgate.tokens import Tokenizer
from bayesgate.tracked_dict import TrackedDict

Bytes = NDArray[np.uint8]

_NOTICE_BYTES: Final = 4096  # a serial number, then the pickled layout, scoring and summary
_ALIGNMENT: Final = 64
_NO_ROWS: Final = np.empty(0, np.int32)
_FIRST_ROW: Final = np.zeros(1, np.int32)
_LOCK_WAIT_SECONDS: Final = 2  # the keeper has the lock for well under a millisecond
_TRY_SHARED: Final = fcntl.LOCK_SH | fcntl.LOCK_NB

_flock: Final[Callable[[int, int], int]] = numba.types.ExternalFunction(
    "flock", numba.int32(numba.int32, numba.int32)
)


class _Layout(NamedTuple):
    number: int  # its parity is the side
    settings_length: int  # the pickled settings come first
    arrays: tuple[tuple[str, tuple[int, ...], int], ...]  # type, shape and offset of each

    def views(self, memory: mmap.mmap) -> tuple[NDArray[Any], ...]:
        return tuple(np.ndarray(shape, dtype, memory, offset) for dtype, shape, offset in self.arrays)


class _Mirror(NamedTuple):
    """What the keeper needs for every change to one table. It holds until the table's arrays are replaced."""

    model: Model
    layout: _Layout
    sources: tuple[Bytes, ...]
    targets: tuple[Bytes, ...]  # and last the notice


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


class _SharedModel:
    def __init__(self, files: SharedFiles) -> None:
        self._files = files
        self._lock = os.open(files.lock, os.O_CREAT | os.O_RDWR, 0o600)
        self._notice = memoryview(mmap.mmap(files.notice, 0))

    def close(self) -> None:
        os.close(self._lock)


class SharedModelWriter(_SharedModel):
    def __init__(self, files: SharedFiles) -> None:
        os.ftruncate(files.notice, _NOTICE_BYTES)
        super().__init__(files)
        self._mirror: _Mirror | None = None
        self._serial = self._posted_layout = 0
        self._waiting_since: float | None = None
        self._lookups, self._lookups_end = LookupsWriter(files.lookups), LogEnd()

    def post(self, model: Model, scoring: ScoringState, lookups: Sequence[TrackedDict]) -> None:
        changed, mirror = model.take_changes(), self._mirror
        self._mirror = None  # should this fail, the next post starts afresh
        if changed is None or mirror is None or mirror.model is not model:
            mirror = self._lay_out(model)
            changed = (_NO_ROWS,) * len(model.arrays())
        lookups_end = self._lookups.append(lookups, self._lookups_end)
        self._serial += 1
        content = pickle.dumps((mirror.layout, scoring, model.summary(), lookups_end))
        notice = self._serial.to_bytes(8, "little") + content
        if len(notice) > _NOTICE_BYTES:
            raise ValueError(f"the notice of a change takes {len(notice)} bytes, and has {_NOTICE_BYTES}")
        sources = *mirror.sources, np.ndarray((1, len(notice)), np.uint8, bytearray(notice))
        self._waiting_since = time.monotonic()
        _copy_under_lock(self._lock, sources, mirror.targets, (*changed, _FIRST_ROW))
        self._waiting_since = None
        self._mirror, self._lookups_end = mirror, lookups_end
        if mirror.layout.number != self._posted_layout:
            self._posted_layout = mirror.layout.number
            os.ftruncate(self._files.sides[(mirror.layout.number + 1) % 2], 0)

    def is_held_up(self) -> bool:
        """Whether a change has been waiting for a worker to let go of the lock."""
        since = self._waiting_since
        return since is not None and time.monotonic() - since > _LOCK_WAIT_SECONDS

    def _lay_out(self, model: Model) -> _Mirror:
        settings = pickle.dumps(model.settings)
        places, end = [], len(settings)
        for array in model.arrays():
            start = -(-end // _ALIGNMENT) * _ALIGNMENT
            places.append((array.dtype.str, array.shape, start))
            end = start + array.nbytes
        layout = _Layout(self._posted_layout + 1, len(settings), tuple(places))
        side = self._files.sides[layout.number % 2]
        os.ftruncate(side, end)
        # Written through the file, so that the keeper maps only the pages that it later changes.
        with open(side, "r+b", closefd=False) as file:
            file.seek(0)
            file.write(settings)
            for (_, _, offset), array in zip(places, model.arrays(), strict=True):
                file.seek(offset)
                file.write(array.data)
        notice = np.frombuffer(self._notice, np.uint8).reshape(1, -1)
        targets = *map(_as_rows, layout.views(mmap.mmap(side, end))), notice
        return _Mirror(model, layout, tuple(map(_as_rows, model.arrays())), targets)


class SharedModelReader(_SharedModel):
    """`with reader as classifier:` gives the live model, which stands still until the block ends."""

    def __init__(self, files: SharedFiles) -> None:
        super().__init__(files)
        self._posted = self._notice[:8].cast("Q")
        self._seen = 0
        self._patience: float = _LOCK_WAIT_SECONDS
        self._lookups = LookupsReader(files.lookups)
        self._layout: _Layout | None = None
        self._arrays: tuple[NDArray[Any], ...]
        self._settings: ModelSettings
        self.tokenizer: Tokenizer
        self.classifier: Classifier  # as last seen
        self.latest()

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
        layout, scoring, summary, lookups_end = pickle.loads(self._notice[8:])
        if layout != self._layout:
            try:
                memory = mmap.mmap(self._files.sides[layout.number % 2], 0)
            except OSError as error:
                raise UnavailableError(f"cannot map the new model: {error.strerror}") from error
            self._settings = pickle.loads(memory[: layout.settings_length])
            self.tokenizer = Tokenizer(self._settings.tokens)
            self._layout, self._arrays = layout, layout.views(memory)
        scorer = Scorer(self._settings, summary, self._arrays)
        self.classifier = Classifier(self.tokenizer, scorer, scoring, self._lookups.read_to(lookups_end))
        self._seen, self._patience = self._posted[0], _LOCK_WAIT_SECONDS
