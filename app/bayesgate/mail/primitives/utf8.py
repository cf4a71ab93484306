"""Read and write UTF-8 one character at a time."""

from bayesgate.mail.primitives.scan import MISSING
from bayesgate.mail.primitives.span import Span
from bayesgate.mail.primitives.steps import step


@step
def read_character(data: Span, at: int) -> tuple[int, int]:
    """The code point that starts with a high byte at `at`, and its size; (MISSING, 1) if it is invalid."""
    lead, second, third = data[at], data[at + 1] ^ 0x80, data[at + 2] ^ 0x80
    if (lead >= 0xC2) & (lead < 0xE0) & (second < 0x40):
        return (lead & 0x1F) << 6 | second, 2
    point = (lead & 0x0F) << 12 | second << 6 | third
    if (lead >> 4 == 0xE) & ((second | third) < 0x40) & (point >= 0x800) & (point >> 11 != 0x1B):
        return point, 3
    fourth = data[at + 3] ^ 0x80
    point = point << 6 | fourth
    if (lead >> 4 == 0xF) & ((second | third | fourth) < 0x40) & (point >= 0x10000) & (point <= 0x10FFFF):
        return point, 4
    return MISSING, 1


@step
def write_character(out: Span, at: int, point: int) -> int:
    """Gives the position after the character."""
    if point < 0x80:
        out[at] = point
        return at + 1
    following = 1 + (point >= 0x800) + (point >= 0x10000)
    out[at] = 0xFF80 >> following | point >> 6 * following
    while following:
        following -= 1
        at += 1
        out[at] = 0x80 | (point >> 6 * following) & 0x3F
    return at + 1
