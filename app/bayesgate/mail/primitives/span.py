"""Spans: the only way in which the reader's kernels touch bytes.

A span is indexed and sliced like a memoryview, but it cannot leave its bytes: outside them a read
gives 0, a write is dropped and a slice is cut short. Negative positions are outside. So hostile mail
cannot reach other memory, and a parser may look ahead without a guard.

This is what runs with NUMBA_DISABLE_JIT=1. span_code.py gives the compiled form of each operation.
"""

from typing import Any, Final, overload

from bayesgate.mail.primitives import span_code

BLOCK: Final = span_code.BLOCK


class Span:
    def __init__(self, view: memoryview) -> None:
        self.view = view

    def __repr__(self) -> str:
        return f"Span({self.view[:200].tobytes()!r}, size={len(self)})"

    def __len__(self) -> int:
        return len(self.view)

    @overload
    def __getitem__(self, at: int) -> int: ...

    @overload
    def __getitem__(self, at: slice) -> "Span": ...

    def __getitem__(self, at: int | slice) -> "int | Span":
        if isinstance(at, slice):
            return Span(self.view[max(at.start or 0, 0) : None if at.stop is None else max(at.stop, 0)])
        return self.view[at] if 0 <= at < len(self.view) else 0

    def __setitem__(self, at: int, byte: int) -> None:
        if 0 <= at < len(self.view):
            self.view[at] = byte & 0xFF


@span_code.compiled_as(span_code.SPAN, span_code.span_of)
def span_of(buffer: Any) -> Span:
    """All the bytes of a bytes object or a uint8 array."""
    return Span(memoryview(buffer).cast("B"))


@span_code.compiled_as(span_code.INTEGER, span_code.copy)
def copy(target: Span, source: Span) -> int:
    """Copy as much as fits, and say how much that was."""
    count = min(len(target), len(source))
    target.view[:count] = source.view[:count]
    return count


@span_code.compiled_as(span_code.INTEGER, span_code.matches)
def matches(span: Span, at: int, low: int, high: int) -> int:
    """A mask whose bit i says that low <= span[at + i] <= high, for one block."""
    block = span.view[at : at + BLOCK] if at >= 0 else b""
    return sum(1 << place for place, byte in enumerate(block) if low <= byte <= high)


@span_code.compiled_as(span_code.INTEGER, span_code.first)
def first(mask: int) -> int:
    """The position of the lowest set bit, or 64 if there is none."""
    return int(mask & -mask).bit_length() - 1 if mask else 64
