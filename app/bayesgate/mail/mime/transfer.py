"""Undo base64, quoted-printable and flowed lines, keeping all that can be read of damaged data.

Each decoder fills as much of `out` as it can and gives the number of bytes written.
"""

import string
from typing import Final

import numpy as np

from bayesgate.mail.primitives import chars, step
from bayesgate.mail.primitives.scan import find, find_between, hex_value, line_end, skip_line_end, skip_space
from bayesgate.mail.primitives.span import Span, copy

VERBATIM, BASE64, QUOTED_PRINTABLE = range(3)

_ALPHABET: Final = (string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/").encode()
_LETTERS: Final = 26
SEXTETS: Final = np.array([_ALPHABET.find(byte) for byte in range(256)], np.int64)
# No encoding takes more than this many bytes for one, line ends included.
MAX_EXPANSION: Final = 4


@step
def unescape(data: Span, out: Span, escape: int) -> int:
    """Quoted-printable when `escape` is `=`, percent-encoding when it is `%`. A stray escape stays."""
    at = used = 0
    while at < len(data) and used < len(out):
        found = find(data, at, escape)
        used += copy(out[used:], data[at:found])
        high, low = hex_value(data[found + 1]), hex_value(data[found + 2])
        at = found + 1
        if (high | low) >= 0:
            out[used] = high << 4 | low
            used += 1
            at += 2
            continue
        end = at
        while (data[end] == chars.SPACE) | (data[end] == chars.TAB):
            end += 1
        after = skip_line_end(data, end)
        if after > end or end >= len(data):
            at = after
        else:
            out[used] = escape
            used += 1
    return min(used, len(out))


@step
def _is_scrambled(data: Span) -> bool:
    """In base64 one character in six is a capital after a small letter. In words hardly any is."""
    capitals = 0
    for at in range(1, len(data)):
        capitals += (SEXTETS[data[at - 1]] // _LETTERS == 1) & (SEXTETS[data[at]] // _LETTERS == 0)
    return capitals * 16 > len(data)


@step
def _is_prose(line: Span) -> bool:
    """Whether a line has two characters that base64 never has, with more of the line after each."""
    strangers = pending = at = 0
    while at < len(line) and strangers < 2:
        if SEXTETS[line[at]] >= 0:
            strangers += pending
            pending = 0
        elif line[at] != chars.EQUALS:
            pending = 1
        at += 1
    return strangers >= 2


@step
def _is_footer(line: Span, after_end: bool) -> bool:
    """Whether a line was added below the data, as mailing lists and virus scanners do."""
    if (line[0] == line[1]) & ((line[0] == chars.DASH) | (line[0] == chars.UNDERSCORE)):
        return True
    return after_end and (_is_prose(line) or skip_space(line, find(line, 0, chars.SPACE)) < len(line))


@step
def decode_base64(data: Span, out: Span) -> int:
    """Skips stray characters, needs no padding, goes on after padding, and stops at a footer."""
    used = bits = bit_count = width = 0
    ended = False
    at = skip_space(data, 0)
    while at < len(data) and used < len(out):
        end = line_end(data, at)
        if _is_footer(data[at:end], ended):
            break
        ended = end - at < width
        width = end - at
        while at < end:
            group = SEXTETS[data[at]] << 18 | SEXTETS[data[at + 1]] << 12
            group |= SEXTETS[data[at + 2]] << 6 | SEXTETS[data[at + 3]]
            if (group >= 0) & (bit_count == 0):
                out[used], out[used + 1], out[used + 2] = group >> 16, group >> 8, group
                used += 3
                at += 4
                continue
            if SEXTETS[data[at]] >= 0:
                bits = (bits << 6 | SEXTETS[data[at]]) & 0xFFFF
                bit_count += 6
                if bit_count >= 8:
                    bit_count -= 8
                    out[used] = bits >> bit_count
                    used += 1
            elif data[at] == chars.EQUALS:
                bit_count = 0
                ended = True
            at += 1
        at = skip_space(data, end)
        ended |= at > skip_line_end(data, end)
    return min(used, len(out))


@step
def _is_decoded(data: Span) -> bool:
    """Whether a body labelled base64 is text after all: a relay decoded it and left the label."""
    start = skip_space(data, 0)
    sample = data[start : start + 200]
    has_space = find(sample, 0, chars.SPACE) < min(16, line_end(sample, 0))
    has_words = has_space and _is_prose(sample) and not _is_scrambled(sample)
    return (
        has_words
        or sample[0] == chars.LESS
        or find_between(sample, 0, chars.HIGH, 0xFF) < min(4, len(sample))
    )


@step
def decode_body(data: Span, out: Span, encoding: int) -> int:
    data = data[: MAX_EXPANSION * len(out)]
    if encoding == QUOTED_PRINTABLE:
        return unescape(data, out, chars.EQUALS)
    if encoding == BASE64 and not _is_decoded(data):
        return decode_base64(data, out)
    return copy(out, data)


@step
def join_flowed_lines(text: Span) -> int:
    """Works in place, and gives the new size. A line that ends in a space goes on in the next."""
    at = used = 0
    while at < len(text):
        end = line_end(text, at)
        after = skip_line_end(text, end)
        starts_signature = (end - at == 3) & (text[at] == chars.DASH) & (text[at + 1] == chars.DASH)
        if end > at and text[end - 1] == chars.SPACE and not starts_signature:
            end -= 1
            while text[after] == chars.GREATER:  # the quote marks of the next line
                after += 1
            after += text[after] == chars.SPACE
        else:
            end = after
        used += copy(text[used:], text[at:end])
        at = after
    return used
