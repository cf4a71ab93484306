"""Take a message apart byte for byte, which neither the reader nor `email` does."""

import binascii
import re
import string
from email.parser import BytesHeaderParser
from typing import Final

import pybase64

_MAX_HEADER_BYTES: Final = 128 * 1024
_MAX_PART_HEADER_BYTES: Final = 2048
_MAX_PARTS: Final = 100
_BLANK_LINE: Final = re.compile(rb"(?:\A|\n)\r?\n")
_MAX_PARAMETERS: Final = 32  # `email` takes quadratic time over a long list of them
_NOT_BASE64: Final = bytes(set(range(256)) - set(f"{string.ascii_letters}{string.digits}+/".encode()))


def decoded(content: bytes, encoding: str) -> bytes:
    """Free of its transfer encoding. Damage is passed over."""
    if encoding == "base64":
        content = content.translate(None, _NOT_BASE64)
        return pybase64.b64decode(content + (b"", b"A==", b"==", b"=")[len(content) % 4])
    return binascii.a2b_qp(content) if encoding == "quoted-printable" else content


class Part:
    """A message, or a part of one."""

    def __init__(self, raw: bytes, limit: int = _MAX_HEADER_BYTES) -> None:
        blank = _BLANK_LINE.search(raw, 0, limit)
        start = blank.end() if blank else limit
        self.raw, self.headers, self.body = raw, BytesHeaderParser().parsebytes(raw[:start]), raw[start:]
        for name in ("content-type", "content-disposition"):
            if str(self.headers[name]).count(";") > _MAX_PARAMETERS:
                raise ValueError("too many parameters")
        self.media_type = self.headers.get_content_type()
        self.encoding = str(self.headers["content-transfer-encoding"]).strip().lower()

    def children(self) -> list["Part"]:
        """Empty if there are too many, or if they are never closed."""
        boundary = re.escape(self.headers.get_boundary("").encode(errors="surrogateescape"))
        delimiter = re.compile(rb"\n--%s(--)?[ \t]*(?:\r?\n|\Z)" % boundary)
        pieces = delimiter.split(b"\n" + self.body, _MAX_PARTS + 2)
        children = pieces[2:-1:2] if len(pieces) > 1 and pieces[-2] else []
        return [Part(child.removesuffix(b"\r"), _MAX_PART_HEADER_BYTES) for child in children]
