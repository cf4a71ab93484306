"""Ask the processor for a place in an array before it is needed, so that it waits for many at once."""

from typing import Any

from llvmlite import ir
from numba import types

from bayesgate.mail.primitives.span_code import compiled_as


def _generate(builder: Any, data: Any, _size: Any, _reach: Any, place: Any) -> None:
    address = builder.bitcast(builder.gep(data, [place]), ir.IntType(8).as_pointer())
    manner = [ir.IntType(32)(each) for each in (0, 2, 1)]  # to read, into the second-level cache, and as data
    signature = ir.FunctionType(ir.VoidType(), [each.type for each in (address, *manner)])
    intrinsic = builder.module.declare_intrinsic("llvm.prefetch", [address.type], signature)
    builder.call(intrinsic, [address, *manner])


@compiled_as(types.none, _generate)
def prefetch(array: Any, place: int) -> None:
    """The place is in the flattened array. This is only a hint, so it need not exist."""
