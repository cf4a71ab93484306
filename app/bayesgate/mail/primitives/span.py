"""Spans: the only way in which the reader's kernels touch bytes.

A span is indexed and sliced like a memoryview, but it cannot leave its bytes: outside them a read
gives 0, a write is dropped and a slice is cut short. Negative positions are outside. So hostile mail
cannot reach other memory, and a parser may look ahead without a guard.

A *pattern* is a constant string with a character, or a class in brackets as `re` writes it, for each byte:
`</[a-z]`. Letter case does not count.

This is what runs with NUMBA_DISABLE_JIT=1. span_code.py gives the compiled form of each operation.
"""

from functools import partial
from typing import Any, Final, overload

from bayesgate.mail.primitives import span_code
from bayesgate.mail.primitives.span_code import BOOLEAN, INTEGER, SPAN, compiled_as, places

BLOCK: Final = span_code.BLOCK
# White space, with the control characters; all else; and a byte that is not ASCII.
BLANK: Final = "[\0- ]"
NOT_BLANK: Final = "[!-\xff]"
HIGH_BYTE: Final = "[\x80-\xff]"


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


@compiled_as(SPAN, span_code.span_of)
def span_of(buffer: Any) -> Span:
    """All the bytes of a bytes object, a uint8 array or a constant ASCII string."""
    return Span(memoryview(buffer.encode() if isinstance(buffer, str) else buffer).cast("B"))


@compiled_as(INTEGER, span_code.copy)
def copy(target: Span, source: Span) -> int:
    """Copy as much as fits, and say how much that was."""
    count = min(len(target), len(source))
    target.view[:count] = source.view[:count]
    return count


@compiled_as(BOOLEAN, span_code.has)
def has(span: Span, at: int, pattern: str) -> bool:
    """Whether the pattern stands at `at`."""
    return all(place[span[at + offset]] for offset, place in enumerate(places(pattern)))


@compiled_as(INTEGER, span_code.find)
def find(span: Span, at: int, pattern: str | int) -> int:
    """Where the pattern, or this byte, next stands wholly inside the span. With none, the span's length."""
    if not isinstance(pattern, str):
        return next((place for place in range(max(at, 0), len(span)) if span[place] == pattern), len(span))
    starts = range(max(at, 0), len(span) + 1 - len(places(pattern)))
    return next((start for start in starts if has(span, start, pattern)), len(span))


@compiled_as(INTEGER, span_code.skip)
def skip(span: Span, at: int, pattern: str) -> int:
    """Past the run of such bytes at `at`. It goes byte by byte, so `find` is faster over a long one."""
    return next((end for end in range(max(at, 0), len(span)) if not has(span, end, pattern)), len(span))


@compiled_as(INTEGER, partial(span_code.skip, back=1))
def skip_back(span: Span, at: int, pattern: str) -> int:
    """To the start of the run of such bytes that ends at `at`."""
    return next((start for start in range(min(at, len(span)), 0, -1) if not has(span, start - 1, pattern)), 0)


@compiled_as(INTEGER, span_code.matches)
def matches(span: Span, at: int, pattern: str) -> int:
    """A mask whose bit i says that the pattern stands at `at + i`, wholly inside the span, for one block."""
    starts = range(at, min(at + BLOCK, len(span) + 1 - len(places(pattern)))) if at >= 0 else ()
    return sum(has(span, start, pattern) << start - at for start in starts)


@compiled_as(INTEGER, span_code.first)
def first(mask: int) -> int:
    """The position of the lowest set bit, or 64 if there is none."""
    return int(mask & -mask).bit_length() - 1 if mask else 64


@compiled_as(INTEGER, span_code.mix)
def mix(hashed: int, value: int) -> int:
    """One step of a hash."""
    return ((hashed ^ value) * span_code.PRIME) & span_code.KEY_MASK
