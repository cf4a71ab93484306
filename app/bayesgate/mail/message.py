"""Read one message. Any bytes give a reading, in bounded time and memory, on any thread."""

import codecs
import threading
from typing import Final

import numpy as np

from bayesgate.jit import compiling_aside
from bayesgate.mail.assemble import assemble_reading
from bayesgate.mail.charsets import convert_pieces, decode
from bayesgate.mail.common_charsets import code_points
from bayesgate.mail.disguises.plain import undo_disguises
from bayesgate.mail.kept_headers import KEPT_HEADERS
from bayesgate.mail.mime.pieces import MAX_RAW_VALUE
from bayesgate.mail.origin import read_origin
from bayesgate.mail.primitives.records import for_kernels
from bayesgate.mail.primitives.scan import key
from bayesgate.mail.reading import Reading
from bayesgate.mail.record import SEPARATOR
from bayesgate.mail.split import split_message
from bayesgate.mail.verdict_fields import may_hold_verdict
from bayesgate.mail.workspace import HIDDEN, LINKS, MAX_BODY, TEXT, WORKSPACE

UTF16_MARKS: Final = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class ThreadMemory(threading.local):
    """This thread's workspace, and the views of it that Python needs."""

    def __init__(self) -> None:
        space = np.zeros(1, WORKSPACE)
        space["kept_keys"][0, : len(KEPT_HEADERS)] = [key(name) for name in KEPT_HEADERS]
        space["code_points"][0] = code_points()
        self.space = for_kernels(space)
        self.headers = space["headers"][0]
        self.pieces, self.pool, self.packed = (
            space[name][0].view(np.uint8).data for name in ("pieces", "pool", "packed")
        )


memory: Final = ThreadMemory()


def _assemble(keeps_widths: bool) -> tuple[list[bytes], int]:
    size, suspicions = assemble_reading(memory.space, keeps_widths)
    fields = memory.packed[:size].tobytes().split(SEPARATOR, HIDDEN)
    fields.insert(TEXT, fields.pop())
    return fields, suspicions


def read_message(raw: bytes, authserv_id: str = "") -> Reading:
    """Text with no headers is a body."""
    if raw.startswith(UTF16_MARKS):  # saved by a Windows editor or shell, headers and all
        raw = decode(raw[:MAX_BODY], "utf-16").encode()
    if count := split_message(raw, memory.space, False):
        convert_pieces(memory.pieces, count, memory.pool)
    fields, suspicions = _assemble(False)
    if suspicions:
        undo_disguises(fields, _assemble(True)[0], suspicions)
    return Reading(*fields, *read_origin(raw, fields[LINKS], authserv_id))


def read_text(text: str, subject: str = "", sender: str = "") -> Reading:
    """Read the message that has this body, subject and sender. None of them can add a header."""
    sender, subject = (
        value[:MAX_RAW_VALUE].replace("\r", " ").replace("\n", " ") for value in (sender, subject)
    )
    return read_message(f"From: {sender}\nSubject: {subject}\n\n{text[:MAX_BODY]}".encode(errors="ignore"))


def _assemble_nothing() -> None:
    assemble_reading(memory.space, False)


def warm_up() -> None:
    """Compile the kernels, or load them from disk, so that the first message does not wait."""
    with compiling_aside(assemble_reading, _assemble_nothing):
        split_message(b"", memory.space, False)
        read_origin(b"", b"")
        may_hold_verdict(b"", 0)
    _assemble_nothing()
