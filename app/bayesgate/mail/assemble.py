"""The second kernel: from the pieces of a message, all UTF-8 by now, to the fields of its reading."""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.mail.fields.characters import has_spaced_letters
from bayesgate.mail.fields.text import add_text, ending, set_supplement
from bayesgate.mail.fields.writing import add_gap, append, start_value, trim
from bayesgate.mail.html.elements import looks_like_html
from bayesgate.mail.html.text import ALT_MARK, split_text
from bayesgate.mail.primitives import chars, merged_step, step
from bayesgate.mail.primitives.scan import find, find_pair
from bayesgate.mail.primitives.span import Span, copy, span_of
from bayesgate.mail.workspace import (
    ARMOUR,
    ATTACHMENTS,
    CALENDAR,
    HEADERS,
    HIDDEN,
    HIDDEN_END,
    HTML,
    LINKS,
    MARKS,
    MAX_HIDDEN,
    MAX_LIST,
    MAX_TEXT,
    MORE_LINKS,
    PROSE,
    PUNYCODE,
    SPACED_LETTERS,
    SUBJECT,
    TEXT,
    TEXT_END,
    Workspace,
)

MAX_SUBJECT: Final = 1024
MAX_HEADER_VALUE: Final = 512
# The three values of each attachment fit the field whole, however many attachments are listed.
MAX_ATTACHMENT_VALUE: Final = 255
HIDDEN_TEXT: Final = np.frombuffer(b"hidden-text", np.uint8)
MORE_LINKS_MARK: Final = np.frombuffer(b"\n\f\n", np.uint8)
PROSE_BITS: Final = sum(1 << which for which in (*PROSE, TEXT_END, HIDDEN_END))


@merged_step
def _add_body(space: Workspace, data: Span, kind: int, lead: int) -> None:
    text = space.fields[TEXT]
    if lead:
        add_gap(text, lead)
    set_supplement(text, kind == CALENDAR)
    is_html = kind == HTML or (kind != TEXT and looks_like_html(data))
    if is_html:
        data, unseen = split_text(space, data)
        add_gap(space.fields[HIDDEN], chars.LF)
        add_text(space, HIDDEN, unseen)
    at = 0
    is_alt = False
    while at < len(data):
        end = find(data, at, ALT_MARK) if is_html else len(data)
        set_supplement(text, is_alt or kind == CALENDAR)
        add_text(space, TEXT, data[at:end])
        is_alt = not is_alt
        at = end + 1


@merged_step
def _add_pieces(space: Workspace, calendars: bool) -> None:
    for index in range(space.piece_count):
        piece = space.pieces[index]
        data = span_of(space.pool)[piece.start : piece.end]
        if (piece.field == CALENDAR) != calendars:
            continue
        if piece.field == TEXT or piece.field >= HTML:
            _add_body(space, data, piece.field, piece.lead)
            continue
        field = space.fields[piece.field]
        if piece.lead:
            size = MAX_ATTACHMENT_VALUE if piece.field == ATTACHMENTS else MAX_HEADER_VALUE
            capacity = MAX_LIST - MAX_HEADER_VALUE if piece.field == HEADERS else MAX_LIST
            start_value(field, piece.lead, MAX_SUBJECT if piece.field == SUBJECT else size, capacity)
        append(field, data, chars.SPACE)


@step
def _extend(space: Workspace, which: int, more: Span) -> None:
    field = space.fields[which]
    field.used += copy(span_of(field.data)[field.used :], more)


@step
def _join_fields(space: Workspace) -> None:
    """Put what was collected apart into the reading's own fields."""
    for which, end in ((TEXT, TEXT_END), (HIDDEN, HIDDEN_END)):
        if space.fields[end].used:
            _extend(space, which, ending(space.fields[end]))
    more = space.fields[MORE_LINKS]
    if more.used:
        trim(space.fields[LINKS])
        _extend(space, LINKS, span_of(MORE_LINKS_MARK))
        _extend(space, LINKS, span_of(more.data)[: more.used])
    if space.fields[HIDDEN].used:
        _extend(space, MARKS, span_of(HIDDEN_TEXT))


@step
def _has_armour(text: Span) -> bool:
    """Whether it may have a line such as -----BEGIN PGP MESSAGE-----."""
    at = find_pair(text, 0, chars.DASH, chars.B - chars.LOWER)
    while at < len(text) and text[at - 1] != chars.DASH:
        at = find_pair(text, at + 1, chars.DASH, chars.B - chars.LOWER)
    return at < len(text)


@compiled
def assemble_reading(spaces: NDArray[np.void], keeps_widths: bool) -> tuple[int, int, int]:
    """Write the fields to `packed`, with a NUL byte between them. Gives the size, suspicions and images.

    The text comes last, so that it need not be searched for that byte.
    With `keeps_widths`, prose keeps its runs of spaces, which tell where spaced-out words end.
    """
    space = spaces[0]
    space.images = 0
    for index in range(len(space.fields)):
        field = space.fields[index]
        field.used = field.value_start = field.is_full = field.in_supplement = field.suspicions = 0
        field.limit = MAX_HIDDEN if index == HIDDEN else MAX_TEXT
        field.is_prose = PROSE_BITS >> index & 1
        field.keeps_widths = field.is_prose & keeps_widths
    # An invitation is found before the text parts are decoded, and is read after them.
    for turn in range(2):
        _add_pieces(space, turn == 1)
    _join_fields(space)
    packed = span_of(space.packed)
    used = suspicions = 0
    for index in range(len(space.fields)):
        field = space.fields[index]
        suspicions |= field.suspicions if field.is_prose else field.suspicions & PUNYCODE
        if index <= HIDDEN:
            trim(field)
            data = span_of(field.data)[: field.used]
            suspicions |= SPACED_LETTERS * (field.is_prose and has_spaced_letters(data))
            if index != TEXT:
                used += copy(packed[used:], data) + 1
                packed[used - 1] = 0
    text = space.fields[TEXT]
    data = span_of(text.data)[: text.used]
    suspicions |= ARMOUR * _has_armour(data)
    return used + copy(packed[used:], data), suspicions, space.images
