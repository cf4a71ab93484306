"""What a mail program has noted about a stored message: that it is removed, or where it was filed.

A message that is moved stays in its old folder, marked as removed, until the folder is expunged. So such a
message says nothing about the old folder's label.
"""

import re
from contextlib import suppress
from email.errors import HeaderParseError
from email.header import decode_header
from functools import lru_cache
from typing import Final

from bayesgate.sources.folder_names import Role, role_of

REMOVED: Final = "marked as removed by the mail program"
# Where a colon cannot be in a file's name, programs write `;` or `!`.
REMOVED_FROM_MAILDIR: Final = re.compile(r"[:;!]2,[A-Z]*T[A-Za-z]*$")
# Thunderbird and Google Takeout write at the very top, above anything that a sender could forge.
_TOP_BYTES: Final = 512
_THUNDERBIRD: Final = re.compile(
    rb"\nX-Mozilla-Status: ([\da-fA-F]{4})(?:\r?\nX-Mozilla-Status2: ([\da-fA-F]{8}))?"
)
_EXPUNGED, _DELETED_ON_SERVER = 0x8, 0x200000
_LABELS_HEADER: Final = b"X-Gmail-Labels:"
_FOLDED_VALUE: Final = re.compile(rb"[^\n]{0,4096}(?:\n[ \t][^\n]{0,4096}){0,32}")
_LABEL: Final = re.compile(r'\s*"([^"]*)"|([^,]+)')
_MAX_HEADER_BYTES: Final = 32 * 1024
_HEADERS_END: Final = re.compile(rb"\n\r?\n")
_MBOX_DELETED: Final = re.compile(rb"\nX-Status: *[A-Z]*D")
_APPLE_FLAGS: Final = re.compile(rb"<key>flags</key>\s*<integer>(\d{1,20})<")
_APPLE_DELETED: Final = 0x2


def is_removed_from_mbox(raw: bytes) -> bool:
    if status := _THUNDERBIRD.search(raw, 0, _TOP_BYTES):
        return bool(int(status[1], 16) & _EXPUNGED or int(status[2] or b"0", 16) & _DELETED_ON_SERVER)
    at = raw.find(b"\nX-Status:", 0, _MAX_HEADER_BYTES)
    return at >= 0 and bool(_MBOX_DELETED.match(raw, at)) and not _HEADERS_END.search(raw, 0, at + 1)


def is_removed_by_apple_mail(property_list: bytes) -> bool:
    flags = _APPLE_FLAGS.search(property_list)
    return bool(flags and int(flags[1]) & _APPLE_DELETED)


@lru_cache(maxsize=256)
def _label_roles(value: bytes) -> frozenset[Role | None]:
    """Labels are in the account's language, and encoded as one text if any is not ASCII."""
    text = " ".join(value.decode(errors="replace").split())
    with suppress(HeaderParseError):
        words = [word if isinstance(word, bytes) else word.encode() for word, _ in decode_header(text)]
        text = b"".join(words).decode(errors="replace")
    return frozenset(role_of(quoted or bare) for quoted, bare in _LABEL.findall(text))


def gmail_roles(raw: bytes) -> frozenset[Role | None]:
    """Google Takeout puts all mail into one mbox, and names each message's folders in a header."""
    at = raw.find(_LABELS_HEADER, 0, _TOP_BYTES)
    if at < 0 or raw[at - 1 : at] not in (b"", b"\n"):
        return frozenset()
    value = _FOLDED_VALUE.match(raw, at + len(_LABELS_HEADER))
    return _label_roles(value[0] if value else b"")
