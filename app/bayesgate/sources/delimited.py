"""Cut a CSV or TSV file into rows, finding its delimiter and whether quotes mean anything in it."""

import _csv
import csv
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Final

from bayesgate.sources.files import MAX_MESSAGE_BYTES
from bayesgate.sources.text_files import TextFile

Row = tuple[int, list[str]]  # the line on which it begins, and its cells
IsLabel = Callable[[str], bool]

_DELIMITERS: Final = "\t,;|"
SAMPLE_ROWS: Final = 200


def delimiter_of(file: TextFile, is_label: IsLabel) -> str:
    """The one that sets most labels apart. Counting delimiters would be misled by the commas of prose."""

    def merit(delimiter: str) -> tuple[int, int]:
        rows: list[list[str]] = []
        with suppress(csv.Error):
            rows.extend(islice(_reader(file.lines(), delimiter, quoted=True, strict=False), SAMPLE_ROWS))
        cut = [row for row in rows if len(row) > 1]
        return sum(any(map(is_label, row)) for row in cut), len(cut)

    return max(_DELIMITERS, key=merit)


def rows_of(file: TextFile, delimiter: str, is_label: IsLabel) -> Iterator[Row]:
    """The rows that hold anything. Stray quotes are read as spreadsheets do, unless they swallow rows."""
    quoted = delimiter != "\t" or _uses_quotes(file, is_label)
    taken: list[str] = []

    def lines() -> Iterator[str]:
        for text in file.lines():
            taken.append(text)
            yield text
        taken.append("")  # the reader asks beyond the end of a row only if a quote is still open

    line = 1
    try:
        for cells in _reader(lines(), delimiter, quoted=quoted, strict=False):
            if not taken[-1] or any(_looks_like_row(text, delimiter, is_label) for text in taken[1:]):
                next(_reader(filter(None, taken), delimiter, quoted=quoted, strict=True), None)
            if any(map(str.strip, cells)):
                yield line, cells
            line += len(taken)
            taken.clear()
    except csv.Error as error:
        cause = f'a quoted cell is not closed properly ({error}); write a " inside it as ""'
        raise file.error(line, cause) from None


def _looks_like_row(line: str, delimiter: str, is_label: IsLabel) -> bool:
    return delimiter in line and any(map(is_label, line.split(delimiter)))


def _uses_quotes(file: TextFile, is_label: IsLabel) -> bool:
    """Spreadsheets quote the cells of a TSV file; scripts do not, and their texts may begin with a quote."""
    try:
        cells = (cell for row in _reader(file.lines(), "\t", quoted=True, strict=True) for cell in row)
        return not any("\t" in cell and _holds_rows(cell, is_label) for cell in cells)
    except csv.Error:
        return False


def _holds_rows(cell: str, is_label: IsLabel) -> bool:
    lines = cell.splitlines()
    return (
        len(lines) > 1
        and all("\t" in line for line in lines[1:-1] if line)
        and any(map(is_label, re.split(r"[\t\r\n]", cell)))
    )


def _reader(lines: Iterable[str], delimiter: str, *, quoted: bool, strict: bool) -> "_csv.Reader":
    csv.field_size_limit(MAX_MESSAGE_BYTES)
    return csv.reader(
        lines,
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=strict,
    )
