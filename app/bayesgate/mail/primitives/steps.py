"""`step` marks a function that kernels call. It stays an ordinary function for Python.

Numba would optimise each such function and make machine code for it, and then do both again inside
every caller, all the way up. Here a step is only translated, and LLVM works once, on the whole kernel.
That is what keeps the first start short.
"""

from functools import cache
from typing import Any

from numba import types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from bayesgate.jit import Function


class UnfinishedLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Code that is linked into a kernel, and never run by itself."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@cache
def _translate(function: Any, arguments: tuple[Any, ...]) -> Any:
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.no_rewrites = True
    flags.nrt = False  # steps allocate nothing, so there are no references to count
    flags.error_model = "numpy"
    target = cpu_target.target_context
    library = UnfinishedLibrary(target.codegen(), function.__name__)
    return compiler.compile_extra(
        cpu_target.typing_context, target, function, arguments, None, flags, {}, library=library
    )


def step(function: Function) -> Function:
    """Arguments are positional, with no defaults."""

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, arguments: Any, _keywords: Any) -> Any:
            return _translate(function, tuple(map(types.unliteral, arguments))).signature

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = _translate(function, signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, values)

    infer_global(function, types.Function(Typing))
    lower_builtin(function, types.VarArg(types.Any))(lower)
    return function
