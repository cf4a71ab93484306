"""Add what attachments say to the reading of a message whose body says little.

Their names and text join the hidden text, and their links the message's, so they can convict and never
acquit. The identity stays the same. A file that cannot be read only adds `mark:unreadable-attachment`.
"""

import os
import re
import subprocess
import sys
import threading
import weakref
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Final

from bayesgate.mail.message import attached_files, read_message
from bayesgate.mail.reading import SUPPLEMENT, Reading, without_supplements
from bayesgate.mail.reported import originals_of
from bayesgate.mail.reported.parts import decoded

# In bytes: a greeting, a signature and a legal footer.
_LITTLE_TEXT: Final = 1_500
_MOST_FILES: Final = 3
# Of each file, in bytes. Together they fit in the end of the hidden text, which the tokenizer always reads.
_MOST_TEXT: Final = 6_000
_MOST_LINKS: Final = 2_000
# A mail program goes by the media type or by the name, so either will do.
_KIND: Final = re.compile(
    rb"(?P<packed>^application/(?:x-)?pdf\t|wordprocessingml|\.(?:pdf|doc[xm])\t)"
    rb"|(?P<html>^(?:text/html|application/xhtml\+xml|image/svg\+xml)\t|\.(?:[sx]?html?|svg)\t)"
    rb"|(?P<plain>^text/plain\t|\.txt\t)",
    re.IGNORECASE,
)
# The words of a file's name. A picture's is mostly made up by a program.
_NAME: Final = re.compile(rb"^(?!image/)[^\t]*\t([^\t]+?)(?:\.\w{1,5})?\t", re.MULTILINE)
_NAME_GAPS: Final = bytes.maketrans(b"._-", b"   ")

_thread: Final = threading.local()


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()


def _start_converter() -> Connection:
    """A process that runs converter.py. It ends with the connection, or when a file is too much for it."""
    ours, theirs = Pipe()
    command = [sys.executable, "-P", str(Path(__file__).with_name("converter.py"))]
    variables = {"PYTHONPATH": os.pathsep.join(sys.path)}  # none of the service's secrets
    with theirs:
        process = subprocess.Popen(command, stdin=theirs.fileno(), env=variables, process_group=0)
    weakref.finalize(ours, _end, process)
    return ours


def _as_html(file: bytes) -> bytes:
    """Empty if the file cannot be read. Each thread keeps a process, since one takes 0.1 s to start."""
    try:
        if getattr(_thread, "owner", None) != os.getpid():  # not one from before a fork
            _thread.converter, _thread.owner = _start_converter(), os.getpid()
        _thread.converter.send_bytes(file)
        return bytes(_thread.converter.recv_bytes())
    except (EOFError, OSError):
        _thread.converter = _thread.owner = None
        return b""


def _read_file(file: bytes, kinds: set[str | None], charset: bytes) -> Reading | None:
    """The media type and the name may disagree, so the content says which of their `kinds` holds."""
    if (file.startswith(b"PK") or b"%PDF" in file[:1024]) and (converted := _as_html(file)):
        file, charset, kinds = converted, b"utf-8", {"html"}
    if "html" in kinds:  # SVG reads as HTML but for these
        file = file.replace(b"</text>", b"<br>").replace(b"xlink:href", b"href").replace(b"<![CDATA[", b"")
    elif "plain" not in kinds:
        return None
    media_type = b"text/html" if "html" in kinds else b"text/plain"
    return read_message(b"Content-Type: %s; charset=%s\n\n%s" % (media_type, b"".join(charset.split()), file))


def _start_of(text: bytes, size: int) -> bytes:
    return text[:size].replace(SUPPLEMENT, b"\n").decode(errors="ignore").encode()


def _says_little(reading: Reading) -> bool:
    return bool(reading.attachments) and len(without_supplements(reading.text)) < _LITTLE_TEXT


def has_documents(reading: Reading) -> bool:
    """Whether `with_documents` will open a file, which may take some seconds."""
    return _says_little(reading) and any(map(_KIND.search, reading.attachments.split(b"\n")))


def with_documents(reading: Reading, raw: bytes) -> Reading:
    """`reading` is that of `raw`."""
    if not _says_little(reading):
        return reading
    kinds = [{found.lastgroup for found in _KIND.finditer(line)} for line in reading.attachments.split(b"\n")]
    files = zip(kinds, attached_files(raw) if any(kinds) else [], strict=False)
    chosen = [(kind, *file) for kind, file in files if kind][:_MOST_FILES]
    texts = [name.translate(_NAME_GAPS) for name in _NAME.findall(reading.attachments)]
    links, marks = b"", reading.marks.split()
    for kind, content, encoding, charset in chosen:
        if inner := _read_file(decoded(content, encoding), kind, charset):
            texts.append(_start_of(b"%s\n%s" % (inner.text, inner.hidden), _MOST_TEXT // len(chosen)))
            links += _start_of(inner.links, _MOST_LINKS) + b"\n"
        else:
            marks.append(b"unreadable-attachment")
    if links := links.strip():
        links = (b"\n" if reading.links.count(SUPPLEMENT) % 2 else b"\n%s\n" % SUPPLEMENT) + links
    hidden = b"\n".join([reading.hidden, *texts]).strip()
    return reading._replace(hidden=hidden, links=reading.links + links, marks=b" ".join(marks))


def read_reported(raw: bytes, authserv_id: str = "", *, is_spam: bool = True) -> Reading:
    """A report is about one message, so of several that were forwarded together this gives the first."""
    original, reading = next(originals_of(raw, authserv_id, is_spam=is_spam))
    return with_documents(reading, original)
