"""`step` marks a function that kernels call. It stays an ordinary function for Python."""

from typing import cast

from numba.extending import register_jitable

from bayesgate.jit import Function


def step(function: Function) -> Function:
    """A step allocates nothing, so it is compiled without reference counting."""
    return cast(Function, register_jitable(_nrt=False, error_model="numpy", no_cfunc_wrapper=True)(function))
