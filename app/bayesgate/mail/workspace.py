"""The reading limits, and the fixed memory in which one thread reads one message after another.

The first kernel splits a message into *pieces*: runs of bytes, free of transfer encoding, each bound
for one field of the reading. Python converts those that are not UTF-8. The second kernel writes them
into the *fields*. Pages that no message has needed are never touched, and so cost no memory.
"""

from typing import Any, Final, TypeAlias

import numpy as np

from bayesgate.mail.origin.workspace import WORKSPACE as ORIGIN

# One record of the dtype of the same name, passed by reference.
Workspace: TypeAlias = Any
Field: TypeAlias = Any
Piece: TypeAlias = Any
Part: TypeAlias = Any

SENDER, SUBJECT, TEXT, LINKS, ATTACHMENTS, HEADERS, MARKS, MESSAGE_ID, HIDDEN = range(9)
# Collected apart, and then added to TEXT, HIDDEN and LINKS.
TEXT_END, HIDDEN_END, MORE_LINKS = range(9, 12)
PROSE: Final = (SENDER, SUBJECT, TEXT, HIDDEN)
# A piece bound for TEXT is plain, unless it has one of these in place of its field.
HTML, PLAIN_OR_HTML, FORWARDED_SUBJECT, FLOWED, CALENDAR = range(16, 21)
# What the second kernel may suspect of a field, for Python to look into.
LOOK_ALIKES, SPACED_LETTERS, PUNYCODE, PARTED, ARMOUR = 1, 2, 4, 8, 16

# About 5,000 English words: more says nothing new about a message.
MAX_TEXT: Final = 32 * 1024
MAX_HIDDEN: Final = 8 * 1024
MAX_END: Final = 8 * 1024  # kept from the end of a text that is longer
MAX_LIST: Final = 8 * 1024  # each of links, attachments and headers
# Decoded body that is searched for that text. Mail clients clip HTML at a twentieth of this.
MAX_BODY: Final = 2 * 1024 * 1024
MAX_CALENDAR: Final = 128 * 1024
MAX_TEXT_PARTS: Final = 256
MAX_ATTACHMENTS: Final = 16
MAX_KEPT_HEADERS: Final = 32
MAX_MIME_DEPTH: Final = 32
MAX_HTML_DEPTH: Final = 512
MAX_PIECES: Final = 2048
MAX_LABEL: Final = 32
RULE_SLOTS: Final = 4096
TAG_IDS: Final = 256
# The headers that are looked up by name come first in the table of headers, then the kept ones.
NAMED_HEADERS: Final = 16
# Work allowed for finding headers and parts, in units of about a nanosecond, and the charge for a line.
MAX_EFFORT: Final = 20_000_000
LINE_EFFORT: Final = 32

# Room for the body and, beside it, an invitation and every header value at its longest.
DECODED_BYTES: Final = MAX_BODY + MAX_CALENDAR + 256 * 1024
# No byte of any charset takes more than three in UTF-8.
CONVERTED_BYTES: Final = 3 * DECODED_BYTES


def _record(numbers: str, *others: tuple[Any, ...]) -> np.dtype[np.void]:
    return np.dtype([*((name, np.int64) for name in numbers.split()), *others], align=True)


# `lead` is the separator before a piece that starts a new value, and 0 in one that continues a value.
PIECE: Final = _record("start end shape field lead label_size", ("label", np.uint8, MAX_LABEL))
FIELD: Final = _record(
    "used limit value_start is_full is_prose keeps_widths in_supplement suspicions",
    ("data", np.uint8, MAX_TEXT + 2 * MAX_END),
)
HEADER: Final = _record("line start end")
PART: Final = _record("start end field encoding label_start label_end")
LEVEL: Final = _record("boundary kind first_part child_part")
ELEMENT: Final = _record("tag look previous")
RULE: Final = _record("selector sheet known look important rank")

WORKSPACE: Final = _record(
    "effort kept_count part_count depth attachment_count forwarded_size piece_count pool_used "
    "open_count sheet rule_count selector_count unseen_size has_calendar is_outermost images file_count",
    ("kept_keys", np.int64, 256),
    ("headers", HEADER, NAMED_HEADERS + MAX_KEPT_HEADERS),
    ("origin", ORIGIN, 1),
    ("levels", LEVEL, MAX_MIME_DEPTH),
    ("parts", PART, MAX_TEXT_PARTS),
    ("files", PART, MAX_ATTACHMENTS),
    ("pieces", PIECE, MAX_PIECES),
    ("innermost", np.int64, TAG_IDS),
    ("elements", ELEMENT, MAX_HTML_DEPTH),
    ("rules", RULE, RULE_SLOTS),
    ("fields", FIELD, MORE_LINKS + 1),
    ("code_points", np.uint16, 1 << 16),
    ("spare", np.uint8, 1024),
    ("target", np.uint8, 1024),
    ("packed", np.uint8, 4 * MAX_TEXT),
    ("forwarded", np.uint8, MAX_BODY),
    ("pool", np.uint8, DECODED_BYTES + CONVERTED_BYTES),
    ("visible", np.uint8, MAX_BODY),
    ("unseen", np.uint8, MAX_BODY),
)
