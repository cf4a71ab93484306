"""Take a message apart into the messages attached to it, byte for byte, and the rest."""

import binascii
import quopri
import re
from email.message import Message
from email.parser import BytesHeaderParser
from itertools import islice, pairwise
from typing import Final, NamedTuple

MAX_HEADER_BYTES: Final = 128 * 1024
MAX_PARTS: Final = 100
_BLANK_LINE: Final = re.compile(rb"(?:\A|\n)\r?\n")
_MAX_PART_HEADER_BYTES: Final = 2048
_MAX_PARAMETERS: Final = 32
# Most mail with attachments has none of these, and is spared the parsing.
_SIGNS: Final = (b"/rfc822", b"/RFC822", b"message/global", b"x-spam-type", b".eml", b".EML")


class Parts(NamedTuple):
    headers: Message
    note: bytes  # the part that holds the message's own text, with its headers
    attached: list[bytes]
    is_filter_report: bool  # the attached message has SpamAssassin's mark of an original


def split_headers(raw: bytes, limit: int = MAX_HEADER_BYTES) -> tuple[Message, int]:
    """The headers, and where the body starts."""
    blank = _BLANK_LINE.search(raw, 0, limit)
    start = blank.end() if blank else min(len(raw), limit)
    return BytesHeaderParser().parsebytes(raw[:start]), start


def _mime_headers(raw: bytes, limit: int) -> tuple[Message, int]:
    """`email` takes quadratic time over a long list of parameters."""
    headers, start = split_headers(raw, limit)
    if any(
        str(headers[name]).count(";") > _MAX_PARAMETERS for name in ("content-type", "content-disposition")
    ):
        raise ValueError("too many parameters")
    return headers, start


def _decoded(headers: Message, body: bytes) -> bytes:
    encoding = str(headers.get("content-transfer-encoding", "")).strip().lower()
    if encoding == "base64":
        return binascii.a2b_base64(body + b"==")
    return quopri.decodestring(body) if encoding == "quoted-printable" else body


def _is_message(headers: Message) -> bool:
    """Webmail attaches a saved message as a file of any type."""
    is_eml = headers.get_filename("").lower().endswith(".eml")
    return is_eml or headers.get_content_type() in ("message/rfc822", "message/global")


def _children(raw: bytes, headers: Message, start: int) -> list[bytes]:
    boundary = re.escape(headers.get_boundary("").encode(errors="surrogateescape"))
    delimiter = re.compile(rb"\n--%s(--)?[ \t]*(?:\r?\n|\Z)" % boundary)
    lines = list(islice(delimiter.finditer(raw, start - 1), MAX_PARTS + 2))
    if not lines or not lines[-1][1]:  # never closed, or too many parts
        return []
    return [raw[above.end() : below.start()].removesuffix(b"\r") for above, below in pairwise(lines)]


def parts_of(raw: bytes) -> Parts | None:
    """None unless the message has attached messages, and beside them only a text and its pictures."""
    try:
        return _parts_of(raw) if any(map(raw.__contains__, _SIGNS)) else None
    except (ValueError, TypeError, LookupError):  # broken base64, or a parameter that `email` cannot decode
        return None


def _parts_of(raw: bytes) -> Parts | None:
    headers, start = _mime_headers(raw, MAX_HEADER_BYTES)
    if headers.get_content_type() == "message/rfc822":
        return Parts(headers, b"", [_decoded(headers, raw[start:])], False)
    notes, attached, is_filter_report = [], [], False
    for child in _children(raw, headers, start):
        part, body = _mime_headers(child, _MAX_PART_HEADER_BYTES)
        is_original = part.get_param("x-spam-type") == "original"
        if is_original or _is_message(part):
            attached.append(_decoded(part, child[body:]))
            is_filter_report |= is_original
        elif part.get_content_maintype() in ("text", "multipart"):
            notes.append(child)
        elif part.get_content_maintype() != "image":
            return None
    if not attached or len(notes) > 1:
        return None
    return Parts(headers, b"".join(notes), attached, is_filter_report)
