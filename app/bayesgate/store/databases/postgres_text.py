"""Keep any text in a database whose encoding, such as LATIN1, lacks most characters.

A character that does not fit is stored as SUB, its code point in hexadecimal, and a semicolon.
"""

import re
from typing import Any, Final

from psycopg import Connection
from psycopg.abc import Buffer
from psycopg.adapt import Dumper, Loader

_SUB: Final = "\x1a"
_ESCAPED: Final = re.compile(f"{_SUB}([0-9a-f]{{1,6}});")


def narrow_encoding(connection: Connection[Any]) -> str | None:
    """SQL_ASCII is not narrow: it keeps the bytes of UTF-8 as they come."""
    encoding = connection.info.parameter_status("server_encoding")
    return None if encoding in ("UTF8", "SQL_ASCII") else encoding


def escape_what_does_not_fit(connection: Connection[Any]) -> None:
    """The connection's client encoding must be the server's."""
    codec = connection.info.encoding

    def stored(character: str) -> bytes:
        fitting = character not in (_SUB, "\0") and character.encode(codec, errors="ignore")
        return fitting or f"{_SUB}{ord(character):x};".encode()

    class Escaping(Dumper):
        def dump(self, text: str) -> bytes:
            return text.encode() if text.isascii() and text.isprintable() else b"".join(map(stored, text))

    class Unescaping(Loader):
        def load(self, data: Buffer) -> str:
            return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), str(data, codec))

    connection.adapters.register_dumper(str, Escaping)
    for name in ("text", "varchar"):
        connection.adapters.register_loader(name, Unescaping)
