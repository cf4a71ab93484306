"""A program that turns PDF and Word files into HTML, one after another, over the socket that is its input.

It runs apart and under limits, since a hostile file may crash a library, loop, or unpack to gigabytes. The
system then ends it. A file that is merely broken gets an empty answer.
"""

import ctypes
import io
import posixpath
import resource
import signal
from collections.abc import Iterator
from contextlib import suppress
from html import escape
from itertools import islice
from multiprocessing.connection import Connection
from typing import Final
from xml.etree.ElementTree import iterparse
from zipfile import ZipFile

import pypdfium2 as pdfium

_CPU_SECONDS: Final = 0.5  # for one file; an ordinary one takes a few milliseconds
_WALL_SECONDS: Final = 10
_MEMORY: Final = 256 * 1024 * 1024
_MOST_PAGES: Final = 3
_MOST_LINKS: Final = 30
_MOST_CHARACTERS: Final = 8_000


def _link(target: str) -> str:
    return f'<a href="{escape(target[:1024])}"></a>'


def _pdf(file: bytes) -> Iterator[str]:
    with pdfium.PdfDocument(file) as document:
        for page in islice(document, _MOST_PAGES):
            place, link, target = ctypes.c_int(), pdfium.raw.FPDF_LINK(), ctypes.create_string_buffer(4096)
            while place.value < _MOST_LINKS and pdfium.raw.FPDFLink_Enumerate(page, place, link):
                action = pdfium.raw.FPDFLink_GetAction(link)
                if pdfium.raw.FPDFAction_GetURIPath(document, action, target, len(target)):
                    yield _link(target.value.decode(errors="ignore"))
            yield escape(page.get_textpage().get_text_range()[:_MOST_CHARACTERS]) + "<p>"


def _word(file: bytes) -> Iterator[str]:
    with ZipFile(io.BytesIO(file)) as archive:
        with archive.open("_rels/.rels") as part:  # it names the main part, which may be called anything
            named = (each for _, each in iterparse(part) if each.get("Type", "").endswith("/officeDocument"))
            main = next(named).get("Target", "").lstrip("/")
        folder, name = posixpath.split(main)
        with suppress(KeyError), archive.open(posixpath.join(folder, "_rels", f"{name}.rels")) as part:
            outside = (each for _, each in iterparse(part) if each.get("TargetMode") == "External")
            yield from (_link(each.get("Target", "")) for each in islice(outside, _MOST_LINKS))
        size = 0
        with archive.open(main) as part:
            for _, element in iterparse(part):
                tag = element.tag.rpartition("}")[2]
                if tag in ("t", "instrText"):  # the second may hold a link
                    size += len(text := (element.text or "")[:_MOST_CHARACTERS])
                    yield escape(text)
                elif tag in ("p", "br", "tab"):
                    yield "<p>"
                if size >= _MOST_CHARACTERS:
                    return


def main() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY, _MEMORY))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with Connection(0) as connection, suppress(EOFError, OSError):
        while True:
            file, html = connection.recv_bytes(), list[str]()
            signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)
            signal.alarm(_WALL_SECONDS)
            for read in (_word, _pdf):  # one file can be both
                with suppress(Exception):  # what was read before the damage is kept
                    html += read(file)
            signal.setitimer(signal.ITIMER_PROF, 0)
            signal.alarm(0)
            connection.send_bytes("".join(html).encode(errors="ignore"))


if __name__ == "__main__":
    main()
