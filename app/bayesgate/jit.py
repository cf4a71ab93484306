"""The one way in which loops are compiled, and their machine code kept on disk.

Numba's own cache looks only at a kernel's file, so it would run stale code after a change to a function
or constant that the kernel imports. It also refuses to start where no folder can be written.
"""

import os
import pickle
import re
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import Any, Final, TypeVar, cast

import numba
from numba.core import caching, compiler, serialize
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])

PACKAGE: Final = Path(__file__).parent
# The project's imports are absolute. Parsing the sources would slow every start.
IMPORT: Final = re.compile(r"(?:from|import) (bayesgate\b[\w.]*)(?: import (\([^)]*|.*))?")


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


@cache
def _sources_digest(name: str) -> str:
    """Covers a module and all that it imports from the project, directly or not."""
    digests: dict[str, str] = {}
    pending = [name]
    while pending:
        if (name := pending.pop()) not in digests:
            digests[name], imported = _module(name)
            pending += imported
    return _digest(sorted(digests.items()))


def _folders() -> Iterator[Path]:
    """Where machine code may be kept, best first."""
    installation = _digest(str(PACKAGE))
    yield Path(numba.config.CACHE_DIR, installation) if numba.config.CACHE_DIR else PACKAGE / "__pycache__"
    with suppress(RuntimeError):  # no home directory
        if (personal := user_cache_path("bayesgate")).is_absolute():
            yield personal / installation
    with suppress(OSError):
        private = Path(tempfile.gettempdir(), f"bayesgate-{os.geteuid()}")
        private.mkdir(mode=0o700, exist_ok=True)
        # Whoever can write there can run code as this user.
        status = private.lstat()
        if status.st_uid == os.geteuid() and not status.st_mode & 0o077:
            yield private / installation


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.urandom(8).hex()}")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """One file a kernel and signature, named after all that the machine code depends on."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.kernel = f"{function.__module__}.{function.__qualname__}"
        self.prefix = f"{self.kernel}-{_sources_digest(function.__module__)}"

    def _file_name(self, signature: Any, context: Any) -> str:
        tools = sys.version, numba.__version__, numba.config.BOUNDSCHECK, context.codegen().magic_tuple()
        return f"{self.prefix}-{_digest(str(signature), tools)}.kernel"

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        for folder in _folders():
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                saved = pickle.loads((folder / self._file_name(signature, context)).read_bytes())
                return compiler.CompileResult._rebuild(context, *saved)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses that hold in this process only
            return
        data = serialize.dumps(result._reduce())
        for folder in _folders():
            with suppress(OSError):
                _write(folder / self._file_name(signature, result.target_context), data)
                for path in folder.glob(f"{self.kernel}-*.kernel"):
                    if not path.name.startswith(self.prefix):
                        path.unlink(missing_ok=True)
                return
        warnings.warn("every start will compile: set NUMBA_CACHE_DIR to a writable folder", stacklevel=1)


def compiled(function: Function) -> Function:
    """Compile at the first call and keep the result on disk. Indexes are not checked."""
    kernel = numba.njit(nogil=True, error_model="numpy")(function)
    kernel._cache = KernelCache(function)
    return cast(Function, kernel)
