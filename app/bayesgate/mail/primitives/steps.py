"""`step` marks a function that kernels call. It stays an ordinary function for Python."""

from typing import Final, cast

from numba.extending import register_jitable

from bayesgate.jit import Function

# A step allocates nothing, so it is compiled without reference counting.
_OPTIONS: Final = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def step(function: Function) -> Function:
    return cast(Function, register_jitable(**_OPTIONS)(function))


def inlined_step(function: Function) -> Function:
    """For one in a hot loop, where the call would cost about as much as the step."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))
