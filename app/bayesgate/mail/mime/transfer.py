"""Undo base64, quoted-printable and flowed lines, keeping all that can be read of damaged data.

Each decoder fills as much of `out` as it can and gives the number of bytes written.
"""

import string
from typing import Final

import numpy as np

from bayesgate.mail.primitives import chars, step
from bayesgate.mail.primitives.scan import HEX_VALUES, skip_line_end
from bayesgate.mail.primitives.span import BLANK, HIGH_BYTE, Span, copy, find, has, skip, skip_back

VERBATIM, BASE64, QUOTED_PRINTABLE = range(3)
ENCODING_NAMES: Final = ("binary", "base64", "quoted-printable")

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
        if data[at] != escape:
            found = find(data, at, escape)
            used += copy(out[used:], data[at:found])
            at = found
        byte = HEX_VALUES[data[at + 1]] << 4 | HEX_VALUES[data[at + 2]]
        if byte >= 0:
            at += 3
        else:
            end = skip(data, at + 1, "[ \t]")
            if end == len(data) or has(data, end, "[\r\n]"):
                at = skip_line_end(data, end)
                continue
            byte, at = escape, at + 1
        out[used] = byte
        used += 1
    return min(used, len(out))


@step
def _is_prose(line: Span) -> bool:
    """Whether a line has two characters that base64 never has, with more of the line after each."""
    at = skip(line, skip(line, 0, "[a-z0-9+/=]"), "[^a-z0-9+/]")
    return skip(line, at, "[a-z0-9+/=]") < skip_back(line, len(line), "[^a-z0-9+/]")


@step
def decode_base64(data: Span, out: Span) -> int:
    """Skips stray characters, needs no padding, goes on after padding, and stops at a footer."""
    used = bits = bit_count = width = 0
    ended = False
    at = skip(data, 0, BLANK)
    while at < len(data) and used < len(out):
        end = find(data, at, "[\r\n]")
        line = data[at:end]
        # Mailing lists and virus scanners add lines below the data.
        is_footer = ended and (_is_prose(line) or skip(line, find(line, 0, " "), BLANK) < len(line))
        if is_footer | has(line, 0, "--") | has(line, 0, "__"):
            break
        ended, width = len(line) < width, len(line)
        while at < end:
            sextet = SEXTETS[data[at]]
            rest = SEXTETS[data[at + 1]] << 12 | SEXTETS[data[at + 2]] << 6 | SEXTETS[data[at + 3]]
            group = sextet << 18 | rest
            if (group >= 0) & (bit_count == 0):
                out[used], out[used + 1], out[used + 2] = group >> 16, group >> 8, group
                used += 3
                at += 4
                continue
            if sextet >= 0:
                bits = (bits << 6 | sextet) & 0xFFFF
                bit_count += 6
                if bit_count >= 8:
                    bit_count -= 8
                    out[used] = bits >> bit_count
                    used += 1
            elif has(data, at, "="):
                bit_count = 0
                ended = True
            at += 1
        at = skip(data, end, BLANK)
        ended |= at > skip_line_end(data, end)
    return min(used, len(out))


@step
def _is_decoded(data: Span) -> bool:
    """Whether a body labelled base64 is text after all: a relay decoded it and left the label."""
    sample = data[skip(data, 0, BLANK) :][:200]
    if has(sample, 0, "<") or find(sample[:4], 0, HIGH_BYTE) < len(sample[:4]):
        return True
    if not (has(sample[:16], skip(sample, 0, "[^ \r\n]"), " ") and _is_prose(sample)):
        return False
    # In base64 one character in six is a capital after a small letter. In words hardly any is.
    capitals = 0
    for at in range(1, len(sample)):
        capitals += (SEXTETS[sample[at - 1]] // _LETTERS == 1) & (SEXTETS[sample[at]] // _LETTERS == 0)
    return capitals * 16 <= len(sample)


@step
def decode_body(data: Span, out: Span, encoding: int) -> int:
    data = data[: MAX_EXPANSION * len(out)]
    if encoding == QUOTED_PRINTABLE:
        return unescape(data, out, chars.EQUALS)
    if encoding == BASE64 and not _is_decoded(data):
        return decode_base64(data, out)
    return copy(out, data)


@step
def join_flowed(text: Span) -> int:
    """Join in place each line that ends in a space to the next, less that space and the next one's quote."""
    at = used = 0
    while at < len(text):
        line = text[at : find(text, at, "[\r\n]")]
        after = skip_line_end(text, at + len(line))
        if has(line, len(line) - 1, " ") and not has(line, 0, "-- \0"):  # that starts a signature
            after = skip(text, after, ">")
            line, at = line[: len(line) - 1], after + has(text, after, " ")
        else:
            line, at = text[at:after], after
        used += copy(text[used:], line)
    return used
