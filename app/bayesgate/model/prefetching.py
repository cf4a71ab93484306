"""Ask the processor for a row of an array before it is needed, so that it waits for many rows at once."""

from typing import Any, Final

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable
from numpy.typing import NDArray

_NUMBER: Final = ir.IntType(32)
_ADDRESS: Final = ir.IntType(8).as_pointer()
# The arguments of LLVM's intrinsic: to read, into the second-level cache, and as data.
_MANNER: Final = (_NUMBER(0), _NUMBER(2), _NUMBER(1))


def prefetch(array: NDArray[Any], row: int) -> None:
    """Only a hint, so the row need not exist."""


@type_callable(prefetch)  # type: ignore[untyped-decorator]
def _type(_context: Any) -> Any:
    return lambda array, row: types.none


@lower_builtin(prefetch, types.Array, types.Integer)  # type: ignore[untyped-decorator]
def _lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
    array = context.make_array(call.args[0])(context, builder, values[0])
    row = context.cast(builder, values[1], call.args[1], types.intp)
    offset = builder.mul(row, builder.extract_value(array.strides, 0))
    signature = ir.FunctionType(ir.VoidType(), [_ADDRESS, _NUMBER, _NUMBER, _NUMBER])
    intrinsic = builder.module.declare_intrinsic("llvm.prefetch", [_ADDRESS], signature)
    builder.call(intrinsic, [builder.gep(builder.bitcast(array.data, _ADDRESS), [offset]), *_MANNER])
    return context.get_dummy_value()
