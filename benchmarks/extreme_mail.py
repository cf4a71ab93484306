"""Mail far larger or more tangled than any that people write."""

import base64
import random
from collections.abc import Callable
from typing import Final

_MEGABYTE: Final = 1024 * 1024
_MIXED: Final = b"Content-Type: multipart/mixed; boundary=b\n\n"
_HTML: Final = b"Content-Type: text/html\n\n"


def _noise(size: int) -> bytes:
    return random.Random(0).randbytes(size)


def _nested(depth: int) -> bytes:
    levels = (b"Content-Type: multipart/mixed; boundary=b%d.\n\n--b%d.\n" % (n, n) for n in range(depth))
    return b"".join(levels) + b"\nhello\n"


_AFTER_THE_SENDER: Final[dict[str, Callable[[], bytes]]] = {
    "25 MB with an attachment": lambda: (
        _MIXED
        + b"--b\nContent-Type: application/pdf\nContent-Transfer-Encoding: base64\n\n"
        + base64.encodebytes(_noise(19 * _MEGABYTE))
        + b"--b\n\nhello\n--b--\n"
    ),
    "10,000 parts": lambda: _MIXED + b"--b\nContent-Type: text/plain\n\nhello\n" * 10_000,
    "Nesting 20,000 deep": lambda: _nested(20_000),
    "20,000 forwards": lambda: b"Content-Type: message/rfc822\n\n" * 20_000 + b"Subject: hello\n\nhello",
    "A 1 MB encoded subject": lambda: b"Subject:" + b" =?gbk?B?t6LGsQ==?=\n" * 52_000 + b"\nhello",
    "50,000 headers": lambda: b"".join(b"X-%d: value\n" % number for number in range(50_000)) + b"\nhello",
    "100,000 nested tags": lambda: _HTML + b"<div><b>" * 50_000 + b"hello",
    "100,000 style rules": lambda: (
        _HTML + b"<style>" + b"".join(b".c%d{display:none}" % n for n in range(100_000)) + b"</style>hello"
    ),
    "100,000 nested media rules": lambda: _HTML + b"<style>" + b"@media (a){" * 100_000 + b"</style>hello",
    "50,000 described images": lambda: (
        _HTML + b"hello" + b"<img alt='a b' src='//a.b/?u=http://c.d'>" * 50_000
    ),
    "2 MB of disguised words": lambda: b"\nhello " + "pаy s p a m 代*开*发*票 ".encode() * 64_000,
    "2 MB in two charsets": lambda: "\nhello 发票\n".encode() + b"\xa9 a\n" * 500_000,
    "A 10 MB invitation": lambda: b"Content-Type: text/calendar\n\nSUMMARY:hello " + b"a\\,b " * 2_000_000,
    "10 MB of distinct words": lambda: b"\nhello " + _noise(9 * _MEGABYTE // 2).hex(" ", 4).encode(),
    "10 MB of GBK": lambda: b"\nhello " + "代开发票".encode("gbk") * (10 * _MEGABYTE // 8),
    "45 MB of random bytes": lambda: b"\nhello " + _noise(45 * _MEGABYTE),
    "45 MB of line ends": lambda: _MIXED + b"--b\n\nhello" + b"\n" * (45 * _MEGABYTE),
}
KINDS: Final = tuple(_AFTER_THE_SENDER)


def extreme_message(kind: str) -> bytes:
    return b"From: sender@example.com\n" + _AFTER_THE_SENDER[kind]()
