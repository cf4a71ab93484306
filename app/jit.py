"""The one way in which loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile at the first call and keep the result on disk. Indexes are not checked."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
