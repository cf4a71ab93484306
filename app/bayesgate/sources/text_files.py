"""Open the text files that people write: tables, indexes and word lists.

Whatever goes wrong with such a file is an InvalidInputError that names it.
"""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import BinaryIO, Final

from w3lib.encoding import html_to_unicode

from bayesgate.errors import InvalidInputError
from bayesgate.sources.compression import READ_ERRORS, decompressed
from bayesgate.sources.files import cause_of

# What editors and spreadsheets write on English and Chinese systems. Any other guess is likelier to be
# wrong than right, so the user is asked.
_USUAL_ENCODINGS: Final = ("utf-", "gb", "cp1252")
_ADVICE: Final = "save it as UTF-8, or give --encoding (such as gbk, big5 or cp1252)"
_SAMPLE_LINES: Final = 1000
_UNDECODED: Final = re.compile("[\udc80-\udcff]")
_WORD: Final = re.compile(r'[^\s,;，、"]+')


class TextFile:
    """A file that can be read more than once, in one encoding."""

    def __init__(self, path: str, encoding: str | None = None, *, if_unsure: str | None = None) -> None:
        self.path = path
        self.encoding = encoding or self._detected_encoding(if_unsure)

    def lines(self) -> Iterator[str]:
        """Lines with their ends as written, which is how the csv module wants them."""
        with self._opened() as file:
            text = io.TextIOWrapper(file, self.encoding, errors="surrogateescape", newline="")
            for number, line in enumerate(text, 1):
                # A NUL in the first line means UTF-16 without its mark, or no text at all.
                if (number == 1 and "\0" in line) or (not line.isascii() and _UNDECODED.search(line)):
                    raise self.error(number, f"this is not {self.encoding} text; {_ADVICE}")
                # Files that were joined with `cat` have a mark in the middle too.
                yield line.removeprefix("\ufeff")

    def error(self, line: int, cause: str) -> InvalidInputError:
        return InvalidInputError(f"{self.path}, line {line}: {cause}")

    def _detected_encoding(self, if_unsure: str | None) -> str:
        with self._opened() as file:
            sample = b"".join(islice((line for line in file if not line.isascii()), _SAMPLE_LINES))
        # Without `<`, the meta tag of an HTML mail in a cell cannot speak for the whole file.
        encoding, _ = html_to_unicode(None, sample.replace(b"<", b" "))
        if not (chosen := encoding if encoding.startswith(_USUAL_ENCODINGS) else if_unsure):
            raise InvalidInputError(f"cannot tell the encoding of {self.path}; {_ADVICE}")
        return chosen.replace("gbk", "gb18030")

    @contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        try:
            with open(self.path, "rb") as file:
                if not file.seekable():
                    raise InvalidInputError(f"{self.path} is a pipe; save it to a file first")
                if file.peek(4).startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
                    raise InvalidInputError(f"{self.path} is a workbook or an archive; save it as CSV")
                yield decompressed(file)
        except (*READ_ERRORS, LookupError) as error:
            raise InvalidInputError(f"cannot read {self.path}: {cause_of(error)}") from None


def read_words(path: str, encoding: str | None = None) -> list[str]:
    """The words of a list, parted by line ends, spaces or commas. `#` and `|` begin a comment."""
    lines = (re.split("[#|]", line)[0] for line in TextFile(path, encoding).lines())
    words = sorted({word.strip("'").lower() for line in lines for word in _WORD.findall(line)} - {""})
    if not words:
        raise InvalidInputError(f"{path} holds no words")
    return words
