"""Open the text files that people write: tables, indexes and word lists.

Whatever goes wrong with such a file is an InvalidInputError that names it.
"""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Final

import charset_normalizer
from w3lib.encoding import read_bom

from app.errors import InvalidInputError
from app.sources.files import READ_ERRORS, cause_of, decompressed

# What editors and spreadsheets write without a mark, on English and Chinese systems.
_UNMARKED_ENCODINGS: Final = ["utf_8", "gb18030", "cp1252"]
_SAMPLE_LINES: Final = 1000
_WORD: Final = re.compile(r'[^\s,;，、"]+')


class TextFile:
    """A file that can be read more than once, in one encoding."""

    def __init__(self, path: str, encoding: str | None = None) -> None:
        self.path = path
        with self._opened() as file:
            self.encoding = encoding or _encoding_of(file)

    def lines(self) -> Iterator[str]:
        """Lines with their ends as written, which is how the csv module wants them."""
        with self._opened() as file:
            text = io.TextIOWrapper(file, self.encoding, errors="surrogateescape", newline="")
            for number, line in enumerate(text, 1):
                if "\0" in line or (not line.isascii() and re.search("[\udc80-\udcff]", line)):
                    raise self.error(
                        number, f"this is not {self.encoding} text; save it as UTF-8, or give --encoding"
                    )
                # Files that were joined with `cat` have a mark in the middle too.
                yield line.removeprefix("\ufeff")

    def error(self, line: int, cause: str) -> InvalidInputError:
        return InvalidInputError(f"{self.path}, line {line}: {cause}")

    @contextmanager
    def _opened(self) -> Iterator[io.BufferedReader]:
        try:
            with open(self.path, "rb") as file:
                if not file.seekable():
                    raise InvalidInputError(f"{self.path} is a pipe; save it to a file first")
                if file.peek(4).startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
                    raise InvalidInputError(f"{self.path} is a workbook or an archive; save it as CSV")
                yield decompressed(file)
        except (*READ_ERRORS, UnicodeError, LookupError) as error:
            raise InvalidInputError(f"cannot read {self.path}: {cause_of(error)}") from None


def _encoding_of(file: io.BufferedReader) -> str:
    marked, _ = read_bom(file.peek(4))
    if marked:
        return marked
    sample = b"".join(islice((line for line in file if not line.isascii()), _SAMPLE_LINES))
    match = charset_normalizer.from_bytes(
        sample, cp_isolation=_UNMARKED_ENCODINGS, threshold=10, preemptive_behaviour=False
    ).best()
    return match.encoding if match else "utf-8"


def read_words(path: str) -> list[str]:
    """The words of a list, parted by line ends, spaces or commas. `#` and `|` begin a comment."""
    lines = (re.split("[#|]", line)[0] for line in TextFile(path).lines())
    words = sorted({word.strip("'").lower() for line in lines for word in _WORD.findall(line)} - {""})
    if not words:
        raise InvalidInputError(f"{path} holds no words")
    return words
