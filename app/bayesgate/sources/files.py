"""Open one file of mail: a message or an mbox, plain or gzipped.

A file that fails gives an Unreadable with the cause, after whatever messages it still held.
"""

import gzip
import io
import re
import sys
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from functools import partial
from typing import Final, cast

from bayesgate.sources import mbox
from bayesgate.sources.items import LeftOut, MailFile, RawMessage, Skipped, Unreadable

STANDARD_INPUT: Final = "-"
READ_ERRORS: Final = (OSError, EOFError, zlib.error)
# Measured after decompression. Mail servers refuse messages well below it.
MAX_MESSAGE_BYTES: Final = 50 * 1024 * 1024
_TOO_LARGE: Final = f"larger than {MAX_MESSAGE_BYTES >> 20} MB"
# Holds most messages whole, and is below the size at which malloc asks the kernel for each block.
_BLOCK_BYTES: Final = 120 * 1024
_GZIP_MAGIC: Final = b"\x1f\x8b"
_HEADER_OR_UTF16: Final = re.compile(rb"From |[A-Za-z][\w-]{1,76}:|\xff\xfe|\xfe\xff")
_CONTROL_BYTE: Final = re.compile(rb"[\x00-\x08\x10-\x19]")
_APPLE_LENGTH: Final = re.compile(rb"(\d{1,10}) *\n")
# Thunderbird keeps a message that was moved to Junk in the old mbox too, with bit 8 of its status
# set. Google Takeout puts spam into one mbox with everything else.
_NOT_HAM: Final = re.compile(
    rb"\nX-(?:Mozilla-Status: \w{3}[89a-fA-F]|Gmail-Labels: (?:[^\n]*,)?(?:Spam|Trash)[,\r\n])"
)


def decompressed(file: io.BufferedReader) -> io.BufferedReader:
    if file.peek(2).startswith(_GZIP_MAGIC):
        return cast(io.BufferedReader, gzip.GzipFile(fileobj=file))
    return file


def cause_of(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)


def messages_in(file: MailFile) -> Iterator[RawMessage | Skipped]:
    from_stdin = file.name == STANDARD_INPUT
    try:
        with open(sys.stdin.fileno() if from_stdin else file.name, "rb", closefd=not from_stdin) as stream:
            yield from _messages(file, iter(partial(decompressed(stream).read, _BLOCK_BYTES), b""))
    except (*READ_ERRORS, ValueError) as error:
        yield Unreadable(file.name, cause_of(error))


def _messages(file: MailFile, blocks: Iterator[bytes]) -> Iterator[RawMessage | Skipped]:
    head = next(blocks, b"")
    start = head.removeprefix(BOM_UTF8).lstrip()
    if not start:
        yield Unreadable(file.name, "the file is empty")
    elif not _HEADER_OR_UTF16.match(start) and _CONTROL_BYTE.search(start, 0, 1024):
        yield Unreadable(file.name, "binary data, not mail (unpack archives; export .pst and .msg as mbox)")
    elif file.may_be_mbox and mbox.is_mbox(start):
        yield from _numbered(file, mbox.split(start, blocks, MAX_MESSAGE_BYTES))
    else:
        yield _whole(file, head, blocks)


def _whole(file: MailFile, head: bytes, blocks: Iterator[bytes]) -> RawMessage | Unreadable:
    parts, size = [head], len(head)
    for block in blocks:
        parts.append(block)
        size += len(block)
        if size > MAX_MESSAGE_BYTES:
            return Unreadable(file.name, _TOO_LARGE)
    raw = b"".join(parts)
    if file.name.endswith(".emlx") and (length := _APPLE_LENGTH.match(raw)):
        raw = raw[length.end() :][: int(length[1])]
    return RawMessage(file.name, file.is_spam, raw)


def _numbered(file: MailFile, messages: Iterator[bytes | None]) -> Iterator[RawMessage | Skipped]:
    """Messages are named `path:1`, `path:2`, ..., but the only one of a file has the file's name."""
    first, count = next(messages), 1
    try:
        for count, raw in enumerate(messages, 2):
            if count == 2:
                yield _from_mbox(f"{file.name}:1", file.is_spam, first)
            yield _from_mbox(f"{file.name}:{count}", file.is_spam, raw)
    except READ_ERRORS:
        if count == 1:
            yield _from_mbox(f"{file.name}:1", file.is_spam, first)
        raise
    if count == 1:
        yield _from_mbox(file.name, file.is_spam, first)


def _from_mbox(name: str, is_spam: bool | None, raw: bytes | None) -> RawMessage | Skipped:
    if raw is None:
        return Unreadable(name, _TOO_LARGE)
    # Both programs write their header at the very top.
    if is_spam is False and _NOT_HAM.search(raw, 0, 512):
        return LeftOut(name, "marked as spam or deleted by the mail program")
    return RawMessage(name, is_spam, raw)
