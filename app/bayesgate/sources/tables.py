"""Read labelled messages from CSV, TSV or JSON Lines, whichever the content turns out to be.

An unknown label, an ambiguous column or a broken row is an InvalidInputError that names the line.
"""

import _csv
import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from statistics import median_high
from typing import Final

from bayesgate.errors import InvalidInputError
from bayesgate.sources.columns import ColumnError, find_columns, is_header
from bayesgate.sources.files import MAX_MESSAGE_BYTES
from bayesgate.sources.items import Message, RawMessage, TextMessage, Unreadable
from bayesgate.sources.labels import Labels
from bayesgate.sources.text_files import TextFile

Row = tuple[int, list[str]]  # the line on which it begins, and its cells
IsLabel = Callable[[str], bool]

_DELIMITERS: Final = "\t,;|"
_SAMPLE_ROWS: Final = 200


class Table:
    def __init__(self, file: TextFile, labels: Labels, chosen_columns: Mapping[str, str]) -> None:
        self._file = file
        self._labels = labels
        self._chosen = chosen_columns

    def messages(self) -> Iterator[Message | Unreadable]:
        first = next(filter(None, map(str.strip, self._file.lines())), "")
        if first == "[" or first.replace(" ", "").startswith("[{"):
            raise InvalidInputError(
                f"{self._file.path} is one JSON array; write one object a line, as `jq -c '.[]'` does"
            )
        is_json = first.startswith("{") or self._file.path.endswith(".jsonl")
        return self._json_lines() if first and is_json else self._delimited()

    def _json_lines(self) -> Iterator[Message | Unreadable]:
        keys: list[str] = []
        columns: dict[str, int] = {}
        for number, line in enumerate(self._file.lines(), 1):
            if not line.strip():
                continue
            record = self._record(number, line)
            cells = [_as_cell(value) for value in record.values()]
            if list(record) != keys or not columns:
                keys = list(record)
                columns = self._columns(number, keys, [cells])
            values = list(record.values())
            for role, column in columns.items():
                if isinstance(values[column], dict | list):
                    raise self._file.error(number, f"the {role} must be a string, not a list or an object")
            yield self._message(number, cells, columns)

    def _record(self, number: int, line: str) -> dict[str, object]:
        try:
            record = json.loads(line, strict=False)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "too deep or too long")
            raise self._file.error(number, f"not one whole JSON object ({cause})") from None
        if not isinstance(record, dict) or not record:
            raise self._file.error(number, "expected a JSON object with a label and a text")
        return record

    def _delimited(self) -> Iterator[Message | Unreadable]:
        delimiter = _delimiter_of(self._file, self._is_label)
        rows = _rows_of(self._file, delimiter, self._is_label)
        head = list(islice(rows, _SAMPLE_ROWS))
        header_at = self._header_position(head)
        header = None if header_at is None else head[header_at][1]
        data = head if header_at is None else head[header_at + 1 :]
        if not data:
            raise InvalidInputError(f"{self._file.path} holds no rows of data")
        sample = [cells for _, cells in data]
        width = _width(header) if header else median_high(map(_width, sample))
        if not header and not self._chosen:
            sample = [cells[:width] for cells in sample]
        columns = self._columns(head[header_at or 0][0], header, sample)
        width = max(width, max(columns.values()) + 1)
        for number, cells in chain(data, rows):
            if cells == header:
                continue
            if any(map(str.strip, cells[width:])):
                # Commas in a text that was typed without quotes. Only in the last column is that certain.
                if columns.get("text") != width - 1:
                    raise self._file.error(
                        number, f"{len(cells)} cells, not {width}; put quotes round the text"
                    )
                cells = [*cells[: width - 1], f"{delimiter} ".join(filter(None, cells[width - 1 :]))]
            yield self._message(number, cells, columns)

    def _header_position(self, head: Sequence[Row]) -> int | None:
        """A title may stand above the header, but no row of data."""
        for position, (_, cells) in enumerate(head):
            if is_header(cells, self._chosen, self._labels):
                return position
            if any(map(self._is_label, cells)):
                break
        return None

    def _is_label(self, cell: str) -> bool:
        return self._labels.is_spam(cell) is not None

    def _columns(self, number: int, header: list[str] | None, sample: list[list[str]]) -> dict[str, int]:
        try:
            return find_columns(header, sample, self._chosen, self._labels)
        except ColumnError as error:
            raise self._file.error(number, str(error)) from None

    def _message(self, number: int, cells: list[str], columns: Mapping[str, int]) -> Message | Unreadable:
        fields = {role: cells[column] for role, column in columns.items() if column < len(cells)}
        label = fields.pop("label", "")
        is_spam = self._labels.is_spam(label)
        if is_spam is None:
            raise self._file.error(number, self._labels.refusal(label))
        name = f"{self._file.path}:{number}"
        if not any(map(str.strip, fields.values())):
            return Unreadable(name, "the row has no text")
        if "raw" in fields:
            return RawMessage(name, is_spam, fields["raw"].encode(errors="replace"))
        return TextMessage(name, is_spam, *(fields.get(role, "") for role in ("text", "subject", "from")))


def _as_cell(value: object) -> str:
    return "" if value is None else str(value)


def _width(cells: Sequence[str]) -> int:
    return max(column for column, cell in enumerate(cells) if cell.strip()) + 1


def _delimiter_of(file: TextFile, is_label: IsLabel) -> str:
    """The one that sets most labels apart. Counting delimiters would be misled by the commas of prose."""

    def merit(delimiter: str) -> tuple[int, int]:
        rows: list[list[str]] = []
        with suppress(csv.Error):
            rows.extend(islice(_reader(file.lines(), delimiter, quoted=True, strict=False), _SAMPLE_ROWS))
        cut = [row for row in rows if len(row) > 1]
        return sum(any(map(is_label, row)) for row in cut), len(cut)

    return max(_DELIMITERS, key=merit)


def _rows_of(file: TextFile, delimiter: str, is_label: IsLabel) -> Iterator[Row]:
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
