"""Open one file of mail: a message or an mbox, plain or compressed.

A file that fails gives an Unreadable with the cause, after whatever messages it still held.
"""

import math
import os
import re
import sys
from codecs import BOM_UTF8
from collections.abc import Iterator
from itertools import chain, islice
from stat import S_ISREG
from typing import BinaryIO, Final

from bayesgate.sources import flags, mbox
from bayesgate.sources.compression import MAGIC, READ_ERRORS, decompressed, without_suffix
from bayesgate.sources.folder_names import MISFITS, Role
from bayesgate.sources.items import Item, LeftOut, MailFile, Message, Skipped, Unreadable

STANDARD_INPUT: Final = "-"
# Measured after decompression. Mail servers refuse messages well below it.
MAX_MESSAGE_BYTES: Final = 50 * 1024 * 1024
_TOO_LARGE: Final = f"larger than {MAX_MESSAGE_BYTES >> 20} MB"
# More than gzip can reach, and a hundred times what mail does. Other formats reach millions.
MAX_EXPANSION: Final = 1100
# Holds most messages whole, and is below the size at which malloc asks the kernel for each block.
_BLOCK_BYTES: Final = 120 * 1024
# To hand a longer message to another process costs more than opening its file again there.
SHORT_BYTES: Final = 16 * 1024
# A longer file may be an mbox of thousands, whose messages have to be shared out.
ONE_JOB_BYTES: Final = 1024 * 1024
_HEADER_OR_UTF16: Final = re.compile(rb"From |[A-Za-z][\w-]{1,76}:|\xff\xfe|\xfe\xff")
_CONTROL_BYTE: Final = re.compile(rb"[\x00-\x08\x10-\x19]")
_APPLE_LENGTH: Final = re.compile(rb"(\d{1,10}) *\n")
_DBOX: Final = re.compile(rb"[12] M[\da-f]+ C[\da-f]+")
_ENCRYPTED: Final = b"CRYPTED\x03\x07"
_BACKUP: Final = "backup -u USER maildir:FOLDER"


class _WaitsError(Exception):
    """The file is better opened by a worker."""


def cause_of(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)


def messages_in(file: MailFile, may_wait: bool = False) -> Iterator[Item]:
    """With `may_wait`, a plain file of middling size is given back unopened."""
    try:
        blocks = (
            _decompressed(sys.stdin.buffer) if file.name == STANDARD_INPUT else _blocks(file.name, may_wait)
        )
        head = next(blocks, b"")
        start = head.removeprefix(BOM_UTF8).lstrip()
        if cause := _why_not_mail(start):
            yield Unreadable(file.name, cause)
        elif not (file.may_be_mbox and mbox.is_mbox(start)):
            yield _whole(file, head, blocks)
        elif len(head) < _BLOCK_BYTES and mbox.is_one_plain_message(start):  # only the last block is short
            yield _from_mbox(file, file.name, start)
        else:
            yield from _numbered(file, mbox.split(start, blocks, MAX_MESSAGE_BYTES))
    except _WaitsError:
        yield file
    except (*READ_ERRORS, ValueError) as error:
        yield Unreadable(file.name, cause_of(error))


def _blocks(path: str, may_wait: bool) -> Iterator[bytes]:
    """Most files are one small, plain message, for which a file object would cost more than the reading."""
    descriptor, most = os.open(path, os.O_RDONLY), SHORT_BYTES if may_wait else _BLOCK_BYTES
    try:
        try:
            start = os.pread(descriptor, most, 0)
        except OSError:  # a pipe; any other cause is met again below
            start = b""
        is_plain = start and not start.startswith(MAGIC)
        if is_plain and len(start) < most and not os.pread(descriptor, 1, len(start)):
            yield start
            return
        status = os.fstat(descriptor)
        size = status.st_size if S_ISREG(status.st_mode) else math.inf
        if may_wait and is_plain and size <= ONE_JOB_BYTES:
            raise _WaitsError
        with open(descriptor, "rb", closefd=False) as stream:
            yield from _decompressed(stream, size)
    finally:
        os.close(descriptor)


def _decompressed(stream: BinaryIO, size: float = math.inf) -> Iterator[bytes]:
    content, room = decompressed(stream), 2 * MAX_MESSAGE_BYTES + MAX_EXPANSION * size
    while block := content.read(_BLOCK_BYTES):
        room -= len(block)
        if room < 0:
            raise ValueError(f"it expands to more than {MAX_EXPANSION:,} times its size, which mail does not")
        yield block


def _why_not_mail(start: bytes) -> str | None:
    if _HEADER_OR_UTF16.match(start):
        return None
    if not start:
        return "the file is empty"
    if _DBOX.match(start):
        return f"in Dovecot's dbox format; export it with `doveadm {_BACKUP}:LAYOUT=fs`"
    if start.startswith(_ENCRYPTED):
        return f"encrypted by Dovecot; export it with `doveadm -o plugin/mail_crypt_save_version=0 {_BACKUP}`"
    if _CONTROL_BYTE.search(start, 0, 1024):
        return "binary data, not mail (unpack archives; export .pst and .msg as mbox)"
    return None


def _whole(file: MailFile, head: bytes, blocks: Iterator[bytes]) -> Message | Skipped:
    parts, size = [head], len(head)
    for block in blocks:
        parts.append(block)
        size += len(block)
        if size > MAX_MESSAGE_BYTES:
            return Unreadable(file.name, _TOO_LARGE)
    raw = b"".join(parts)
    if (length := _APPLE_LENGTH.match(raw)) and without_suffix(file.name).endswith(".emlx"):
        end = length.end() + int(length[1])
        if file.is_spam is not None and flags.is_removed_by_apple_mail(raw[end:]):
            return LeftOut(file.name, flags.REMOVED)
        raw = raw[length.end() : end]
    return _labelled(file, file.name, raw)


def _numbered(file: MailFile, messages: Iterator[bytes | None]) -> Iterator[Message | Skipped]:
    """Messages are named `path:1`, `path:2`, ..., but the only one of a file has the file's name."""
    first, name = next(messages), f"{file.name}:1"
    try:
        if not (second := list(islice(messages, 1))):
            name = file.name
    finally:
        yield _from_mbox(file, name, first)
    for number, raw in enumerate(chain(second, messages), 2):
        yield _from_mbox(file, f"{file.name}:{number}", raw)


def _from_mbox(file: MailFile, name: str, raw: bytes | None) -> Message | Skipped:
    if raw is None:
        return Unreadable(name, _TOO_LARGE)
    if file.is_spam is not None and flags.is_removed_from_mbox(raw):
        return LeftOut(name, flags.REMOVED)
    return _labelled(file, name, raw)


def _labelled(file: MailFile, name: str, raw: bytes) -> Message | LeftOut:
    roles = flags.gmail_roles(raw)
    if not roles:
        return Message(name, file.is_spam, raw, file.sent)
    # Gmail labels as Sent any spam that forges its owner's address.
    if roles & MISFITS[file.is_spam] and not (file.is_spam and Role.JUNK in roles):
        return LeftOut(name, f"by its Gmail labels it may not be {'spam' if file.is_spam else 'ham'}")
    return Message(name, file.is_spam, raw, not file.is_spam and (file.sent or Role.SENT in roles))
