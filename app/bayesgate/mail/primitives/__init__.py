"""What the parsers are built from: spans of bytes, searches, names and characters.

`step` marks a function that kernels call. It stays an ordinary function for Python.
"""

from collections.abc import Callable
from functools import cache
from inspect import signature
from typing import Any, cast

import numba
from numba.extending import lower_builtin, type_callable

from bayesgate.jit import OPTIONS, Function


def step(function: Function, inlined: bool = False) -> Function:
    """As Numba's `register_jitable`, except that it is not compiled again for each kind of caller."""

    @cache
    def dispatcher() -> Any:
        return numba.njit(no_cpython_wrapper=True, forceinline=inlined, **OPTIONS)(function)

    def typer_for(context: Any) -> Callable[..., Any]:
        def typer(*kinds: Any) -> Any:
            return context.resolve_function_type(
                numba.typeof(dispatcher()), tuple(map(numba.types.unliteral, kinds)), {}
            )

        typer.__signature__ = signature(function)  # type: ignore[attr-defined]
        return typer

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        return context.get_function(numba.typeof(dispatcher()), call)(builder, values)

    type_callable(function)(typer_for)
    lower_builtin(function, numba.types.VarArg(numba.types.Any))(lower)
    return function


def merged_step(function: Function) -> Function:
    """For a large one with one caller, since each level of calls optimises all that lies below it again."""
    return cast(Function, numba.njit(inline="always")(function))


def inlined_step(function: Function) -> Function:
    """For one in a hot loop, where the call would cost about as much as the step."""
    return step(function, inlined=True)
