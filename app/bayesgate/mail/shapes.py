"""Tell from its bytes, and the label that it bears, whether a piece is UTF-8 or what else it may be."""

from typing import Final

from bayesgate.mail.primitives import chars
from bayesgate.mail.primitives.scan import (
    MISSING,
    find,
    find_between,
    find_pair,
    key,
    line_end,
    look_up,
    table_of,
)
from bayesgate.mail.primitives.span import Span
from bayesgate.mail.primitives.steps import step
from bayesgate.mail.primitives.utf8 import read_character

# The shape of a piece's bytes. All but the first need converting.
READY: Final = 0  # ASCII or UTF-8
MAYBE_UTF8: Final = 1  # passes for UTF-8, perhaps by chance, under another label
SPARSE: Final = 2  # single high bytes among ASCII, as in Western text
DENSE: Final = 3  # runs of high bytes, as in Chinese
MIXED: Final = 4  # UTF-8 with other bytes in it, such as a footer that a list added
ISO_2022: Final = 5  # has the escape sequences of ISO-2022-JP or ISO-2022-KR
UTF7: Final = 6
HZ: Final = 7

UTF8_LABEL, UTF16_LABEL, GB_LABEL = key(b"utf-8"), key(b"utf-16"), key(b"gb")
SEVEN_BIT_LABELS: Final = table_of(
    dict.fromkeys(["utf-7", "utf7", "unicode-1-1-utf-7", "csunicode11utf7", "x-unicode-2-0-utf-7"], UTF7)
    | dict.fromkeys(["hz-gb-2312", "hz-gb2312", "hz"], HZ)
)
# Characters outside ASCII that are enough to judge by, and the bytes at the end that may be a footer.
SAMPLE: Final = 128
FOOTER: Final = 256


@step
def _seven_bit_shape(data: Span, label: Span) -> int:
    if find_pair(data, 0, chars.ESCAPE, chars.DOLLAR) < len(data):
        return ISO_2022
    if key(label[:2]) == GB_LABEL and find_pair(data, 0, chars.TILDE, chars.OPEN_BRACE) < len(data):
        return HZ
    return max(look_up(SEVEN_BIT_LABELS, key(label)), READY)


@step
def _is_utf8(data: Span) -> bool:
    """The data may start in the middle of a character."""
    at = 0
    while at < 3 and chars.HIGH <= data[at] < 0xC0:
        at += 1
    while at < len(data):
        if data[at] < chars.HIGH:
            at = find_between(data, at, chars.HIGH, 0xFF)
            continue
        point, size = read_character(data, at)
        if point == MISSING:
            return False
        at += size
    return True


@step
def shape_of(data: Span, label: Span) -> int:
    if key(label[:6]) == UTF16_LABEL and find(data, 0, 0) < len(data):
        return DENSE
    long = invalid = paired = seen = opening = opening_long = 0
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
            following = find_between(data, at, chars.HIGH, 0xFF)
            if invalid == 0 and line_end(data[:following], at) < following:
                opening, opening_long = seen, long  # whole lines of valid UTF-8
            at = following
    if seen == 0:
        return _seven_bit_shape(data, label)
    is_labelled = key(label) == UTF8_LABEL
    # Other charsets often pass for two-byte characters, and hardly ever for two longer ones.
    is_utf8 = long >= 2 * max(invalid, 1) or (3 * invalid <= seen and (is_labelled or len(label) == 0))
    if is_utf8 and invalid == 0:
        return READY if _is_utf8(data[max(at, len(data) - FOOTER) :]) else MIXED
    if is_utf8 or (invalid and (opening_long >= 2 or (opening and is_labelled))):
        return MIXED
    if 3 * invalid <= seen:
        return MAYBE_UTF8
    return DENSE if paired >= 2 and 3 * paired > seen else SPARSE
