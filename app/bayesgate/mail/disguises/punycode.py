"""Spell the hosts of links as a browser shows them: xn--oors88f is 发票."""

import re
from typing import Final

HOST: Final = re.compile(rb"^(?:[A-Za-z]{1,10}:)?(?://)?[^/?#\n]*", re.MULTILINE)
LABEL: Final = re.compile(rb"(?<![\w-])xn--([\w-]{1,59})(?![\w-])", re.IGNORECASE)


def _decode_label(label: re.Match[bytes]) -> bytes:
    try:
        decoded = label[1].lower().decode("punycode")
    except UnicodeError:
        return label[0]
    # A label that gives only ASCII would pass for another host, and browsers refuse it.
    return decoded.encode() if decoded.isprintable() and not decoded.isascii() else label[0]


def decode_hosts(links: bytes) -> bytes:
    return HOST.sub(lambda host: LABEL.sub(_decode_label, host[0]), links)
