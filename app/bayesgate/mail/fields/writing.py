"""Write into a field of a reading: valid UTF-8 only, with each run of white space as one character."""

from typing import Final

from bayesgate.mail.fields import characters
from bayesgate.mail.fields.characters import IS_SEPARATOR, SPACING, VISIBLE, is_ideograph, read_kind
from bayesgate.mail.primitives import chars, inlined_step, step
from bayesgate.mail.primitives.span import BLANK, BLOCK, Span, copy, first, has, matches, span_of
from bayesgate.mail.workspace import LOOK_ALIKES, PARTED, SPACED_LETTERS, Field

# A vertical tab stands for a break that is no mere end of a line, such as that between two table cells.
HARD_BREAK: Final = 0x0B
# A tab, or a gap of this width or more, is one between columns.
WIDEST_GAP: Final = 6
WIDEST: Final = " " * WIDEST_GAP


@step
def _plain_run_end(data: Span, at: int) -> int:
    """The end of the printable ASCII from `at` on that has no two spaces in a row."""
    while at < len(data):
        spaces = matches(data, at, " ")
        length = first(~matches(data, at, "[ -~]") | (spaces & spaces << 1))
        at += length
        if length < BLOCK or data[at - 1] == chars.SPACE:
            break
    return at


@inlined_step
def read_gap(data: Span, at: int) -> tuple[int, int, int]:
    """Pass all that leaves no ink. Gives its end, its number of line breaks, and its width."""
    breaks = width = 0
    while at < len(data):
        byte, size = data[at], 1
        if byte >= chars.HIGH:
            kind, size = read_kind(data, at)
            if kind >= VISIBLE:
                break
            width += kind == SPACING
            breaks += (kind == SPACING) & (breaks > 0)  # an indent, which starts a Chinese paragraph
        elif byte == chars.SPACE:
            size = first(~matches(data, at, " "))
            width += size
        elif chars.SPACE < byte <= chars.TILDE:
            break
        else:
            width += WIDEST_GAP if byte == chars.TAB else has(data, at, "[\n-\r]")
            breaks += has(data, at - 1, "[^\r][\r\n]") + 2 * (byte == HARD_BREAK)
        at += size
    return at, breaks, width


@step
def add_gap(field: Field, gap: int) -> None:
    """Write a space or a line break, unless one is there already. A line break replaces a space."""
    out = span_of(field.data)[: field.limit]
    if out[field.used - 1] > chars.SPACE:
        out[field.used] = gap
        field.used = min(field.used + 1, len(out))
    elif out[field.used - 1] == chars.SPACE:
        out[field.used - 1] = gap


@step
def append(field: Field, data: Span, line_break: int) -> int:
    """Add as much as the field's limit allows, and say how much that was.

    A run of white space with a line end becomes `line_break`. In prose, a gap in Chinese is closed if it is
    the end of a line, or if it stands between two lone characters.
    """
    out = span_of(field.data)[: field.limit]
    used = field.used
    at = 0
    closed_at = -3
    while at < len(data) and used < len(out):
        byte = data[at]
        size = 0
        if (byte > chars.SPACE) & (byte <= chars.TILDE):
            size = _plain_run_end(data, at) - at
            if size <= characters.LONGEST_PARTING and IS_SEPARATOR[byte] and is_ideograph(data, at + size):
                field.suspicions |= PARTED * is_ideograph(out, used - 3)
        elif byte >= chars.HIGH:
            size = characters.ideograph_run(data[: at + len(out) - used], at)
            if size == 0:
                kind, size = read_kind(data, at)
                if kind == characters.STYLED:
                    is_alone = has(out, used - 1, BLANK) & has(data, at + size, " ")
                    field.suspicions |= SPACED_LETTERS * is_alone
                elif kind > VISIBLE:
                    is_in_word = has(out, used - 1, "[a-z]") | has(data, at + size, "[a-z]")
                    field.suspicions |= LOOK_ALIKES * (is_in_word | (kind == characters.ORNATE))
                size *= kind >= VISIBLE
                if used + size > len(out):
                    field.limit = used
                    break
        if size:
            size = copy(out[used:], data[at : at + size])
            used += size
            at += size
            continue
        at, breaks, width = read_gap(data, at)
        if width == 0 or used <= field.value_start:
            continue
        if field.is_prose and breaks < 2 and is_ideograph(data, at) and is_ideograph(out, used - 3):
            is_lone = (closed_at == used - 3) or not is_ideograph(out, used - 6)
            if breaks or (is_lone and width < WIDEST_GAP and not is_ideograph(data, at + 3)):
                closed_at = used
                continue
        if field.keeps_widths and not breaks:
            used += copy(out[used:], span_of(WIDEST)[:width])
        else:
            field.used = used
            add_gap(field, line_break if breaks else chars.SPACE)
            used = field.used
    field.used = used
    return at


@step
def trim(field: Field) -> None:
    if field.used > field.value_start and span_of(field.data)[field.used - 1] <= chars.SPACE:
        field.used -= 1


@step
def start_value(field: Field, separator: int, size: int, capacity: int) -> None:
    """Begin a value of at most `size` bytes, after `separator` unless it is the field's first."""
    trim(field)
    if separator == chars.LF and field.used + size > capacity:
        field.is_full = True
    if field.is_full:
        field.limit = field.value_start = field.used
        return
    if field.used or separator != chars.LF:
        span_of(field.data)[field.used] = separator
        field.used += 1
    field.value_start = field.used
    field.limit = field.used + size
