"""Read and write UTF-8 one character at a time, and tell whether bytes are UTF-8 at all."""

from typing import Final

from bayesgate.mail.primitives import chars
from bayesgate.mail.primitives.scan import MISSING, find, find_between, find_pair, key
from bayesgate.mail.primitives.span import Span
from bayesgate.mail.primitives.steps import step

# The shape of a piece's bytes. All but the first need converting.
READY: Final = 0  # ASCII or UTF-8
MAYBE_UTF8: Final = 1  # passes for UTF-8, perhaps by chance, under another label
SPARSE: Final = 2  # single high bytes among ASCII, as in Western text
DENSE: Final = 3  # runs of high bytes, as in Chinese
JIS: Final = 4  # has the escape sequences of ISO-2022-JP

UTF8_LABEL: Final = key(b"utf-8")
UTF16_LABEL: Final = key(b"utf-16")
# Characters outside ASCII that are enough to judge by.
SAMPLE: Final = 128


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


@step
def shape_of(data: Span, label: Span) -> int:
    long = invalid = paired = seen = 0
    at = find_between(data, 0, chars.HIGH, 0xFF)
    while at < len(data) and seen < SAMPLE:
        point, size = read_character(data, at)
        invalid += point == MISSING
        long += size > 2
        # A repeated byte is a ruled line or a run of no-break spaces.
        paired += (data[at + 1] >= chars.HIGH) & (data[at + 1] != data[at])
        seen += 1
        at += size
        if data[at] < chars.HIGH:
            at = find_between(data, at, chars.HIGH, 0xFF)
    if key(label[:6]) == UTF16_LABEL and find(data, 0, 0) < len(data):
        return DENSE
    if seen == 0:
        return JIS if find_pair(data, 0, chars.ESCAPE, chars.DOLLAR) < len(data) else READY
    # Other charsets often pass for two-byte characters, and hardly ever for two longer ones.
    if long >= 2 * max(invalid, 1):
        return READY
    if 3 * invalid <= seen:
        return READY if len(label) == 0 or key(label) == UTF8_LABEL else MAYBE_UTF8
    return DENSE if paired >= 2 and 3 * paired > seen else SPARSE
