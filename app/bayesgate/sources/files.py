"""Open files of mail. The content says whether one is a message or an mbox, plain or compressed.

A file that fails gives an Unreadable with the cause, after whatever messages it still held.
"""

import math
import os
import re
import sys
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from itertools import chain, islice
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
_SHORT_BYTES: Final = 16 * 1024
_HEADER: Final = re.compile(rb"[A-Za-z][\w-]{1,76}:")
_HEADER_OR_UTF16: Final = re.compile(rb"From |%s|\xff\xfe|\xfe\xff" % _HEADER.pattern)
_CONTROL_BYTE: Final = re.compile(rb"[\x00-\x08\x10-\x19]")
_APPLE_LENGTH: Final = re.compile(rb"(\d{1,10}) *\n")
_DBOX: Final = re.compile(rb"[12] M[\da-f]+ C[\da-f]+")
_ENCRYPTED: Final = b"CRYPTED\x03\x07"
_BACKUP: Final = "backup -u USER maildir:FOLDER"


def cause_of(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)


def messages_in(items: Iterable[Item], may_wait: bool = False) -> Iterator[Item]:
    """With `may_wait`, a plain file that holds one long message is given back unopened, with its size."""
    for item in items:
        try:
            if not isinstance(item, MailFile):
                yield item
            elif item.name == STANDARD_INPUT:
                if sys.stdin is None:
                    raise OSError("standard input is closed")
                yield from _messages(item, _blocks(sys.stdin.buffer))
            else:
                yield from _in_file(item, may_wait)
        except READ_ERRORS as error:
            yield Unreadable(item.name, cause_of(error))


def _in_file(file: MailFile, may_wait: bool) -> Iterator[Item]:
    """Most files are one short, plain message, for which a file object would cost more than the reading."""
    descriptor, most = os.open(file.name, os.O_RDONLY), _SHORT_BYTES if may_wait else _BLOCK_BYTES
    try:
        try:
            size = os.lseek(descriptor, 0, os.SEEK_END)  # in a fifth of the time that `fstat` takes
        except OSError:  # a pipe
            size = 0
        start = os.pread(descriptor, min(size, most), 0) if size else b""
        is_plain = start and not start.startswith(MAGIC)
        if len(start) == size and _HEADER.match(start):
            yield _labelled(file, file.name, start)
        elif is_plain and len(start) == size:
            yield from _messages(file, iter((start,)))
        elif is_plain and may_wait and not (file.may_be_mbox and mbox.is_mbox(start)):
            yield file._replace(size=size)
        else:
            if size:
                os.lseek(descriptor, 0, os.SEEK_SET)
            with open(descriptor, "rb", closefd=False) as stream:
                yield from _messages(file, _blocks(stream, size or math.inf))
    finally:
        os.close(descriptor)


def _blocks(stream: BinaryIO, size: float = math.inf) -> Iterator[bytes]:
    content, room = decompressed(stream), 2 * MAX_MESSAGE_BYTES + MAX_EXPANSION * size
    while block := content.read(_BLOCK_BYTES):
        room -= len(block)
        if room < 0:
            raise ValueError(f"it expands to more than {MAX_EXPANSION:,} times its size, which mail does not")
        yield block


def _messages(file: MailFile, blocks: Iterator[bytes]) -> Iterable[Message | Skipped]:
    head = next(blocks, b"")
    start = head.removeprefix(BOM_UTF8).lstrip()
    if cause := _why_not_mail(start):
        return [Unreadable(file.name, cause)]
    if not (file.may_be_mbox and mbox.is_mbox(start)):
        return [_whole(file, head, blocks)]
    if len(head) < _BLOCK_BYTES and mbox.is_one_plain_message(start):  # only the last block is short
        return [_from_mbox(file, file.name, start)]
    return _numbered(file, mbox.split(start, blocks, MAX_MESSAGE_BYTES))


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
    if not (roles := flags.gmail_roles(raw)):
        return Message(name, file.is_spam, raw, file.sent)
    # Gmail labels as Sent any spam that forges its owner's address.
    if roles & MISFITS[file.is_spam] and not (file.is_spam and Role.JUNK in roles):
        return LeftOut(name, f"by its Gmail labels it may not be {'spam' if file.is_spam else 'ham'}")
    return Message(name, file.is_spam, raw, not file.is_spam and (file.sent or Role.SENT in roles))
