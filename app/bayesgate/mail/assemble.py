"""The second kernel: from the pieces of a message, all UTF-8 by now, to the fields of its reading."""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from bayesgate.jit import compiled
from bayesgate.mail.fields import add_gap, add_text, append, start_value, trim
from bayesgate.mail.html.text import looks_like_html, split_text
from bayesgate.mail.primitives import chars
from bayesgate.mail.primitives.span import copy, span_of
from bayesgate.mail.workspace import (
    ATTACHMENTS,
    HEADERS,
    HIDDEN,
    HTML,
    MARKS,
    MAX_LIST,
    MAX_TEXT,
    PLAIN_OR_HTML,
    SUBJECT,
    TEXT,
)

MAX_SUBJECT: Final = 1024
MAX_HEADER_VALUE: Final = 512
# The three values of each attachment fit the field whole, however many attachments are listed.
MAX_ATTACHMENT_VALUE: Final = 255
HIDDEN_TEXT: Final = np.frombuffer(b"hidden-text", np.uint8)


@compiled
def assemble_reading(spaces: NDArray[np.void]) -> int:
    """Write the fields to `packed`, with a NUL byte between them, and give the size."""
    space = spaces[0]
    for index in range(len(space.fields)):
        field = space.fields[index]
        field.used = field.value_start = field.is_full = 0
        field.limit = MAX_TEXT
    for index in range(space.piece_count):
        piece = space.pieces[index]
        data = span_of(space.pool)[piece.start : piece.end]
        if piece.field == TEXT or piece.field >= HTML:
            if piece.field == HTML or (piece.field == PLAIN_OR_HTML and looks_like_html(data)):
                data, unseen = split_text(space, data)
                add_gap(space.fields[HIDDEN], chars.LF)
                add_text(space, HIDDEN, unseen)
            if piece.lead:
                add_gap(space.fields[TEXT], piece.lead)
            add_text(space, TEXT, data)
            continue
        field = space.fields[piece.field]
        if piece.lead:
            size = MAX_ATTACHMENT_VALUE if piece.field == ATTACHMENTS else MAX_HEADER_VALUE
            capacity = MAX_LIST - MAX_HEADER_VALUE if piece.field == HEADERS else MAX_LIST
            start_value(field, piece.lead, MAX_SUBJECT if piece.field == SUBJECT else size, capacity)
        append(field, data, chars.SPACE)
    if space.fields[HIDDEN].used:
        space.fields[MARKS].used = copy(span_of(space.fields[MARKS].data), span_of(HIDDEN_TEXT))
    packed = span_of(space.packed)
    used = 0
    for index in range(len(space.fields)):
        field = space.fields[index]
        trim(field)
        used += copy(packed[used:], span_of(field.data)[: field.used]) + 1
        packed[used - 1] = 0
    return used - 1
