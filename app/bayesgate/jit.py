"""The one way in which loops are compiled, and their machine code kept on disk.

Left alone, Numba's cache looks only at a kernel's own file, so it would run stale code after a change to a
function or constant that the kernel imports. It also refuses to start where no folder can be written.
So it is told where to look: in a folder that is named after all that the machine code depends on.
"""

import fcntl
import os
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import Any, Final, NamedTuple, TypeVar, cast

import numba
from llvmlite import binding
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])

PACKAGE: Final = Path(__file__).parent
# The project's imports are absolute. Parsing the sources would slow every start.
IMPORT: Final = re.compile(r"(?:from|import) (bayesgate\b[\w.]*)(?: import (\([^)]*|.*))?")
# Numba fails the call if it cannot save, so a disk with less room than this is passed over.
MIN_FREE_BYTES: Final = 16 * 1024 * 1024
# Code for other sources is kept this long, since another installation may share the folder.
KEEP_SECONDS: Final = 7 * 24 * 3600
OPTIONS: Final = {"error_model": "numpy", "no_cfunc_wrapper": True}


def _digest(*values: object) -> str:
    return blake2b(repr(values).encode(), digest_size=8).hexdigest()


@cache
def _module(name: str) -> tuple[str, list[str]]:
    """The digest of a module's source, and the names that it imports, some of which are modules."""
    stem = os.path.join(PACKAGE.parent, *name.split("."))
    for path in (f"{stem}.py", f"{stem}/__init__.py"):
        if os.path.isfile(path):
            source = Path(path).read_text(encoding="utf-8")
            imported = []
            for module, members in IMPORT.findall(source):
                imported += [module, *(f"{module}.{member}" for member in re.findall(r"\w+", members))]
            return _digest(source), imported
    return "", []


def _sources(name: str) -> list[tuple[str, str]]:
    """The digests of a module and all that it imports from the project, directly or not."""
    digests: dict[str, str] = {}
    pending = [name]
    while pending:
        if (name := pending.pop()) not in digests:
            digests[name], imported = _module(name)
            pending += imported
    return sorted(digests.items())


def _roots() -> Iterator[Path]:
    """Where machine code may be kept, best first."""
    yield Path(numba.config.CACHE_DIR or PACKAGE / "__pycache__", "kernels")
    with suppress(RuntimeError):  # no home directory
        if (personal := user_cache_path("bayesgate")).is_absolute():
            yield personal / "kernels"
    with suppress(OSError):
        private = Path(tempfile.gettempdir(), f"bayesgate-{os.geteuid()}")
        private.mkdir(mode=0o700, exist_ok=True)
        # Whoever can write there can run code as this user.
        status = private.lstat()
        if status.st_uid == os.geteuid() and not status.st_mode & 0o077:
            yield private / "kernels"


def _is_whole(folder: Path) -> bool:
    """Whether it exists, and no power cut has left one of Numba's pickles short."""
    try:
        for path in folder.glob("*.nb[ic]"):
            with path.open("rb", buffering=0) as file:
                file.seek(-1, os.SEEK_END)
                if file.read() != pickle.STOP:
                    return False
        return folder.is_dir()
    except OSError:
        return False


def _renew(folder: Path, module: str, shipped: Path | None) -> None:
    """Make the folder afresh, with the code that came with a read-only installation if there is any."""
    for path in folder.glob("*.nb[ic]"):
        path.unlink(missing_ok=True)
    folder.mkdir(parents=True, exist_ok=True)
    for path in sorted(shipped.glob("*.nb[ic]")) if shipped else ():
        draft = folder / f"{path.name}.{os.getpid()}"
        shutil.copyfile(path, draft)
        draft.replace(folder / path.name)
    for other in folder.parent.glob(f"{module}-*"):
        if other != folder and other.stat().st_mtime < time.time() - KEEP_SECONDS:
            shutil.rmtree(other, ignore_errors=True)


@cache
def _folder(module: str) -> Path | None:
    """The folder for a module's kernels: the first that can be written, since Numba may need to add to it."""
    processor = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    chosen = numba.config.BOUNDSCHECK, numba.config.CPU_NAME, numba.config.CPU_FEATURES
    digest, shipped = _digest(_sources(module), sys.version, numba.__version__, processor, chosen), None
    for root in _roots():
        folder = root / f"{module}-{digest}"
        with suppress(OSError):
            if _is_whole(folder):
                shipped = shipped or folder
            else:
                _renew(folder, module, shipped)
            if os.access(folder, os.W_OK) and shutil.disk_usage(folder).free >= MIN_FREE_BYTES:
                return folder
    return None


class Locator(NamedTuple):
    """A cache locator, of the kind that NUMBA_CACHE_LOCATOR_CLASSES names."""

    folder: str

    @classmethod
    def from_function(cls, function: Callable[..., Any], _file: str) -> "Locator":
        return cls(str(_folder(function.__module__)))

    def get_cache_path(self) -> str:
        return self.folder

    def ensure_cache_path(self) -> None:
        os.makedirs(self.folder, exist_ok=True)

    def get_source_stamp(self) -> str:
        return os.path.basename(self.folder)

    def get_disambiguator(self) -> str:
        return "kernel"


def compiled(function: Function) -> Function:
    """Compile at the first call and keep the result on disk. Only NUMBA_BOUNDSCHECK=1 checks indexes."""
    if numba.config.DISABLE_JIT:
        return function
    can_keep = _folder(function.__module__) is not None
    if not can_keep:
        warnings.warn("every start will compile: set NUMBA_CACHE_DIR to a writable folder", stacklevel=1)
    # The setting is put back, since a program that embeds bayesgate may have kernels of its own.
    locators = numba.config.CACHE_LOCATOR_CLASSES
    numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}.{Locator.__name__}"
    try:
        return cast(Function, numba.njit(function, nogil=True, cache=can_keep, **OPTIONS))
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = locators


@contextmanager
def compiling_aside(kernel: Any, first_call: Callable[[], None]) -> Iterator[None]:
    """Unless the kernel's machine code is on disk, run `first_call` in another process during the block.

    Workers that start together take turns, so only the first compiles. If the other process fails, the
    kernel is compiled at its next call as usual.
    """
    folder = kernel.stats.cache_path if hasattr(kernel, "stats") else None  # none with the JIT off
    with ExitStack() as aside:
        if folder:
            aside.callback(os.close, lock := os.open(folder, os.O_RDONLY))
            with suppress(OSError):  # NFS cannot lock a folder, and then each worker compiles
                fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder or any(Path(folder).glob("*.nbc")):
            aside.close()
        else:
            # Searching the compiler's objects for garbage would take a tenth of the time.
            code = f"import gc, {first_call.__module__} as own; gc.disable(); own.{first_call.__name__}()"
            command, path = [sys.executable, "-P", "-c", code], {"PYTHONPATH": os.pathsep.join(sys.path)}
            aside.enter_context(subprocess.Popen(command, env=os.environ | path, stdin=subprocess.DEVNULL))
        yield
