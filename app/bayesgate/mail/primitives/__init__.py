"""What the parsers are built from: spans of bytes, searches, names and characters.

`step` marks a function that kernels call. It stays an ordinary function for Python.
"""

from typing import Any, Final, cast

import numba
import numpy as np
from numba.extending import register_jitable

from bayesgate.jit import Function

# A step allocates nothing, so it is compiled without reference counting.
_OPTIONS: Final = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def step(function: Function) -> Function:
    return cast(Function, register_jitable(**_OPTIONS)(function))


def merged_step(function: Function) -> Function:
    """For a large one with one caller, since each level of calls optimises all that lies below it again."""
    return cast(Function, numba.njit(inline="always")(function))


def inlined_step(function: Function) -> Function:
    """For one in a hot loop, where the call would cost about as much as the step."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def for_kernels(spaces: Any) -> Any:
    """With the JIT off, the same memory as a ctypes structure, whose members are attributes as in Numba."""
    if numba.config.DISABLE_JIT:
        return [np.ctypeslib.as_ctypes_type(spaces.dtype).from_buffer(spaces)]
    return spaces
