"""The reading limits, and the fixed memory in which one thread reads one message after another.

A message is split into *pieces*: runs of bytes in the pool, free of transfer encoding, each bound for one
field of the reading. Those that are not UTF-8 are converted, and HTML is rendered. Then they are written
into the *fields*. Pages that no message has needed are never touched, and so cost no memory.
"""

from typing import Any, Final, TypeAlias

import numpy as np

# One record of the dtype of the same name, passed by reference.
Workspace: TypeAlias = Any
Field: TypeAlias = Any
Piece: TypeAlias = Any
Block: TypeAlias = Any

SENDER, SUBJECT, TEXT, LINKS, ATTACHMENTS, HEADERS, MARKS, MESSAGE_ID, HIDDEN = range(9)
# Collected apart, and then added to TEXT, HIDDEN and LINKS.
TEXT_END, HIDDEN_END, MORE_LINKS = range(9, 12)
PROSE: Final = (SENDER, SUBJECT, TEXT, HIDDEN)
# A piece bound for TEXT is plain, unless it has one of these in place of its field.
FORWARDED_SUBJECT, FLOWED, CALENDAR, HTML, PLAIN_OR_HTML = range(16, 21)
# The shape of a piece's bytes.
READY: Final = 0  # ASCII or UTF-8
MAYBE_UTF8: Final = 1  # passes for UTF-8, perhaps by chance, under another label
SPARSE: Final = 2  # single high bytes among ASCII, as in Western text
DENSE: Final = 3  # runs of high bytes, as in Chinese
MIXED: Final = 4  # UTF-8 with other bytes in it, such as a footer that a list added
ISO_2022, UTF7, HZ = 5, 6, 7  # seven-bit charsets
RENDERED: Final = 8  # the text of HTML
# In rendered HTML it ends a link, and stands around the description of an image. UTF-8 never has this byte.
MARK: Final = 0xFF
# What may be suspected of a field, for Python to look into.
LOOK_ALIKES, SPACED_LETTERS, CODED_HOST, PARTED, ARMOUR = 1, 2, 4, 8, 16

# About 5,000 English words: more says nothing new about a message.
MAX_TEXT: Final = 32 * 1024
MAX_HIDDEN: Final = 8 * 1024
MAX_END: Final = 8 * 1024  # kept from the end of a text that is longer
MAX_LIST: Final = 8 * 1024  # each of links, attachments and headers
# Decoded body that is searched for that text. Mail clients clip HTML at a twentieth of this.
MAX_BODY: Final = 2 * 1024 * 1024
MAX_WRAPPER: Final = 1024  # of a link, searched for another in it
MAX_CALENDAR: Final = 128 * 1024
MAX_RAW_VALUE: Final = 16 * 1024  # of a header, before it is decoded
MAX_TEXT_PARTS: Final = 256
MAX_ATTACHMENTS: Final = 16
# In `parts`, the text parts and one draft are followed by the invitation and the attachments.
INVITATION_PART, FIRST_FILE = MAX_TEXT_PARTS + 1, MAX_TEXT_PARTS + 2
MAX_MIME_DEPTH: Final = 32
MAX_HTML_DEPTH: Final = 512
MAX_PIECES: Final = 2048
MAX_LABEL: Final = 32
RULE_SLOTS: Final = 4096
TAG_IDS: Final = 256
HEADER_KINDS: Final = 96
# Of headers of one kind, so that no flood of them can crowd out another.
MAX_REPEATS: Final = 6
# Of the origin: the bytes of its evidence, of one value in that, and of each field after it.
MAX_EVIDENCE, MAX_EVIDENCE_VALUE, MAX_ORIGIN_FIELD = 3584, 80, 1024
# Hash tables. Each size is a power of two, and well above what the table holds.
SEEN_SLOTS: Final = 512
SUFFIX_SLOTS: Final = 32768
# Work allowed for finding headers and parts, in units of about a nanosecond, and the charge for a line.
MAX_EFFORT: Final = 20_000_000
LINE_EFFORT: Final = 32

# The pool has three regions. The first is for the body and every header value at its longest. The second is
# for conversions, since no byte of any charset takes more than three in UTF-8. The third is for HTML's text.
CONVERTED_START: Final = MAX_BODY + 384 * 1024
RENDERED_START: Final = 4 * CONVERTED_START


def _record(numbers: str, *others: tuple[Any, ...]) -> np.dtype[np.void]:
    return np.dtype([*((name, np.int64) for name in numbers.split()), *others], align=True)


# `lead` is the separator before a piece that starts a new value, and 0 in one that continues a value.
# A *part* is a piece that is yet to be decoded, and so lies in the message and not in the pool.
PIECE: Final = _record("start end encoding shape field lead label_size", ("label", np.uint8, MAX_LABEL))
FIELD: Final = _record(
    "used limit value_start is_full is_prose keeps_widths in_supplement suspicions",
    ("data", np.uint8, MAX_TEXT + 2 * MAX_END),
)
# The known headers of a message or a part, in order. For each kind, how many it has and the first's place.
BLOCK: Final = _record(
    "count",
    ("counts", np.int64, HEADER_KINDS),
    ("firsts", np.int64, HEADER_KINDS),
    ("headers", _record("kind is_kept line colon start end"), HEADER_KINDS * MAX_REPEATS),
)

WORKSPACE: Final = _record(
    "effort part_count depth attachment_count file_count forwarded_size piece_count pool_used "
    "open_count sheet rule_count selector_count unseen_size targets_size "
    "origin_size origin_field seen_count value_size has_suffixes",
    ("outer", BLOCK),
    ("inner", BLOCK),
    ("levels", _record("boundary kind first_part child_part"), MAX_MIME_DEPTH),
    ("parts", PIECE, FIRST_FILE + MAX_ATTACHMENTS),
    ("pieces", PIECE, MAX_PIECES),
    ("innermost", np.int64, TAG_IDS),
    ("elements", _record("tag look previous"), MAX_HTML_DEPTH),
    ("rules", _record("selector sheet known look important rank"), RULE_SLOTS),
    ("fields", FIELD, MORE_LINKS + 1),
    ("seen", np.int64, 2 * SEEN_SLOTS),
    ("suffixes", np.int64, 2 * SUFFIX_SLOTS),
    ("code_points", np.uint16, 1 << 16),
    ("value", np.uint8, MAX_EVIDENCE_VALUE),
    ("origin", np.uint8, MAX_EVIDENCE + 11 * MAX_ORIGIN_FIELD),
    ("spare", np.uint8, MAX_RAW_VALUE),
    ("packed", np.uint8, 4 * MAX_TEXT),
    ("pool", np.uint8, RENDERED_START + 3 * MAX_BODY),
    *((name, np.uint8, MAX_BODY) for name in ("forwarded", "unseen", "targets")),
)
