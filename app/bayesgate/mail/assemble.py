"""The kernel that writes the pieces of a message, all plain UTF-8 by now, into the fields of its reading."""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.mail import workspace as ws
from bayesgate.mail.fields.characters import has_spaced_letters
from bayesgate.mail.fields.links import add_link
from bayesgate.mail.fields.text import add_text, ending, set_supplement
from bayesgate.mail.fields.writing import add_gap, append, start_value, trim
from bayesgate.mail.primitives import chars, merged_step, step
from bayesgate.mail.primitives.span import Span, copy, find, has, span_of
from bayesgate.mail.reading import PARTED_CHINESE
from bayesgate.mail.workspace import HIDDEN, LINKS, MARK, MORE_LINKS, TEXT, Field, Piece, Workspace

MAX_SUBJECT: Final = 1024
MAX_HEADER_VALUE: Final = 512
# The three values of each attachment fit the field whole, however many attachments are listed.
MAX_ATTACHMENT_VALUE: Final = 255
PROSE_BITS: Final = sum(1 << which for which in (*ws.PROSE, ws.TEXT_END, ws.HIDDEN_END))
PARTED_MARK: Final = PARTED_CHINESE.decode()


@merged_step
def _add_targets(space: Workspace, which: int, targets: Span) -> None:
    at = 0
    while at < len(targets) and not space.fields[LINKS].is_full:
        end = find(targets, at, MARK)
        add_link(space, MORE_LINKS if space.fields[TEXT].is_full else which, targets[at:end])
        at = end + 1


@merged_step
def _add_body(space: Workspace, piece: Piece, data: Span) -> None:
    which = HIDDEN if piece.field == HIDDEN else TEXT
    field = space.fields[which]
    if piece.lead or (which == HIDDEN and len(data)):
        add_gap(field, chars.LF)
    at, is_alt = 0, False
    while at == 0 or at < len(data):
        end = find(data, at, MARK) if piece.shape == ws.RENDERED else len(data)
        set_supplement(field, is_alt | (piece.field == ws.CALENDAR))
        add_text(space, which, data[at:end])
        at, is_alt = end + 1, not is_alt


@merged_step
def _add_value(field: Field, piece: Piece, data: Span) -> None:
    if piece.lead:
        size = MAX_ATTACHMENT_VALUE if piece.field == ws.ATTACHMENTS else MAX_HEADER_VALUE
        capacity = ws.MAX_LIST - MAX_HEADER_VALUE * (piece.field == ws.HEADERS)
        start_value(field, piece.lead, MAX_SUBJECT if piece.field == ws.SUBJECT else size, capacity)
    append(field, data, chars.SPACE)


@step
def _extend(field: Field, more: Span) -> None:
    field.used += copy(span_of(field.data)[field.used :], more)


@step
def _join_fields(space: Workspace) -> int:
    """Put what was collected apart into the reading's own fields, and give what is suspected of them."""
    fields, suspicions = space.fields, 0
    for index in range(len(fields)):
        suspicions |= fields[index].suspicions & (~0 if fields[index].is_prose else ws.CODED_HOST)
    _extend(fields[TEXT], ending(fields[ws.TEXT_END]))
    _extend(fields[HIDDEN], ending(fields[ws.HIDDEN_END]))
    if fields[MORE_LINKS].used:
        trim(fields[LINKS])
        _extend(fields[LINKS], span_of("\n\f\n"))
        _extend(fields[LINKS], span_of(fields[MORE_LINKS].data)[: fields[MORE_LINKS].used])
    if fields[HIDDEN].used:
        _extend(fields[ws.MARKS], span_of("hidden-text "))
    if suspicions & ws.PARTED:
        _extend(fields[ws.MARKS], span_of(PARTED_MARK))
    return suspicions & ~ws.PARTED


@compiled
def assemble_reading(spaces: NDArray[np.void], keeps_widths: bool) -> tuple[int, int]:
    """Write the fields to `packed`, with a NUL byte between them. Gives the size and the suspicions.

    The text comes last, so that it need not be searched for that byte.
    With `keeps_widths`, prose keeps its runs of spaces, which tell where spaced-out words end.
    """
    space = spaces[0]
    for index in range(len(space.fields)):
        field = space.fields[index]
        field.used = field.value_start = field.is_full = field.in_supplement = field.suspicions = 0
        field.limit = ws.MAX_HIDDEN if index == HIDDEN else ws.MAX_TEXT
        field.is_prose = PROSE_BITS >> index & 1
        field.keeps_widths = field.is_prose & keeps_widths
    for index in range(space.piece_count):
        piece = space.pieces[index]
        data = span_of(space.pool)[piece.start : piece.end]
        if (piece.field == LINKS) | (piece.field == MORE_LINKS):
            _add_targets(space, piece.field, data)
        elif (piece.field == TEXT) | (piece.field >= HIDDEN):
            _add_body(space, piece, data)
        else:
            _add_value(space.fields[piece.field], piece, data)
    packed, used, suspicions = span_of(space.packed), 0, _join_fields(space)
    for index in range(HIDDEN + 1):
        field = space.fields[TEXT if index == HIDDEN else index + (index >= TEXT)]
        trim(field)
        data = span_of(field.data)[: field.used]
        suspicions |= ws.SPACED_LETTERS * (field.is_prose and has_spaced_letters(data))
        used += copy(packed[used:], data) + 1
        packed[used - 1] = 0
    at = find(data, 0, "-b")
    while at < len(data) and not has(data, at, "-begin pgp "):
        at = find(data, at + 1, "-b")
    return used - 1, suspicions | ws.ARMOUR * (at < len(data))
