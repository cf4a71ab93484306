"""Read labelled messages from CSV, TSV or JSON Lines, whichever the content turns out to be.

An unknown label, an ambiguous column or a broken row is an InvalidInputError that names the line.
"""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from statistics import median_high
from typing import Final

from bayesgate.errors import InvalidInputError
from bayesgate.mail.reading import text_message
from bayesgate.sources.columns import find_columns, is_header
from bayesgate.sources.files import MAX_MESSAGE_BYTES
from bayesgate.sources.items import Message, Unreadable
from bayesgate.sources.labels import Labels
from bayesgate.sources.text_files import TextFile

_DELIMITERS: Final = "\t,;|"
_SAMPLE_ROWS: Final = 200


@dataclass
class Table:
    file: TextFile
    labels: Labels
    chosen: Mapping[str, str]  # the columns that the user named

    def messages(self) -> Iterator[Message | Unreadable]:
        first = next(filter(None, map(str.strip, self.file.lines())), "")
        if first == "[" or first.replace(" ", "").startswith("[{"):
            advice = "write one object a line, as `jq -c '.[]'` does"
            raise InvalidInputError(f"{self.file.path} is one JSON array; {advice}")
        is_json = first.startswith("{") or self.file.path.endswith(".jsonl")
        return self._json_lines() if first and is_json else self._delimited()

    def _json_lines(self) -> Iterator[Message | Unreadable]:
        keys, columns = list[str](), dict[str, int]()
        for number, line in enumerate(self.file.lines(), 1):
            if not line.strip():
                continue
            try:
                record = json.loads(line, strict=False)
            except (ValueError, RecursionError) as error:
                cause = getattr(error, "msg", "too deep or too long")
                raise self.file.error(number, f"not one whole JSON object ({cause})") from None
            if not isinstance(record, dict) or not record:
                raise self.file.error(number, "expected a JSON object with a label and a text")
            cells = ["" if value is None else str(value) for value in record.values()]
            if list(record) != keys:
                keys = list(record)
                columns = self._columns(number, keys, [cells])
            for role, column in columns.items():
                if isinstance(record[keys[column]], dict | list):
                    raise self.file.error(number, f"the {role} must be a string, not a list or an object")
            yield self._message(number, cells, columns)

    def _delimited(self) -> Iterator[Message | Unreadable]:
        delimiter = max(_DELIMITERS, key=self._merit)
        rows = self._rows(delimiter)
        head = list(islice(rows, _SAMPLE_ROWS))
        header_at = self._header_position(cells for _, cells in head)
        header, data = (None, head) if header_at is None else (head[header_at][1], head[header_at + 1 :])
        if not data:
            raise InvalidInputError(f"{self.file.path} holds no rows of data")
        width = _width(header) if header else median_high(_width(cells) for _, cells in data)
        sample = [cells if header or self.chosen else cells[:width] for _, cells in data]
        columns = self._columns(head[header_at or 0][0], header, sample)
        width = max(width, max(columns.values()) + 1)
        for number, cells in chain(data, rows):
            if cells == header:
                continue
            if any(map(str.strip, cells[width:])):
                # Commas in a text that was typed without quotes. Only in the last column is that certain.
                if columns.get("text") != width - 1:
                    cause = f"{len(cells)} cells, not {width}; put quotes round the text"
                    raise self.file.error(number, cause)
                cells = [*cells[: width - 1], f"{delimiter} ".join(filter(None, cells[width - 1 :]))]
            yield self._message(number, cells, columns)

    def _merit(self, delimiter: str) -> tuple[int, int]:
        """How many labels it sets apart. Counting delimiters would be misled by the commas of prose."""
        rows: list[list[str]] = []
        with suppress(csv.Error):
            rows.extend(islice(_reader(self.file.lines(), delimiter), _SAMPLE_ROWS))
        cut = [row for row in rows if len(row) > 1]
        return sum(map(self._has_label, cut)), len(cut)

    def _rows(self, delimiter: str) -> Iterator[tuple[int, list[str]]]:
        """The rows that hold anything, each with its first line's number.

        Stray quotes are read as spreadsheets do, unless they swallow rows.
        """
        quoted, taken, line = delimiter != "\t" or self._uses_quotes(), list[str](), 1

        def lines() -> Iterator[str]:
            for text in self.file.lines():
                taken.append(text)
                yield text
            taken.append("")  # the reader asks beyond the end of a row only if a quote is still open

        try:
            for cells in _reader(lines(), delimiter, quoted=quoted):
                later = (text.split(delimiter) for text in taken[1:] if delimiter in text)
                if not taken[-1] or any(map(self._has_label, later)):
                    next(_reader(filter(None, taken), delimiter, quoted=quoted, strict=True), None)
                if any(map(str.strip, cells)):
                    yield line, cells
                line += len(taken)
                taken.clear()
        except csv.Error as error:
            cause = f'a quoted cell is not closed properly ({error}); write a " inside it as ""'
            raise self.file.error(line, cause) from None

    def _uses_quotes(self) -> bool:
        """Spreadsheets quote the cells of a TSV file; scripts do not, and a text may begin with a quote."""
        cells = chain.from_iterable(_reader(self.file.lines(), "\t", strict=True))
        with suppress(csv.Error):
            return not any("\t" in cell and self._holds_rows(cell) for cell in cells)
        return False

    def _holds_rows(self, cell: str) -> bool:
        lines = cell.splitlines()
        has_tabs = len(lines) > 1 and all("\t" in line for line in lines[1:-1] if line)
        return has_tabs and self._has_label(re.split(r"[\t\r\n]", cell))

    def _header_position(self, head: Iterable[list[str]]) -> int | None:
        """A title may stand above the header, but no row of data."""
        for position, cells in enumerate(head):
            if is_header(cells, self.chosen, self.labels):
                return position
            if self._has_label(cells):
                break
        return None

    def _has_label(self, cells: Iterable[str]) -> bool:
        return any(self.labels.is_spam(cell) is not None for cell in cells)

    def _columns(self, number: int, header: list[str] | None, sample: list[list[str]]) -> dict[str, int]:
        try:
            return find_columns(header, sample, self.chosen, self.labels)
        except InvalidInputError as error:
            raise self.file.error(number, str(error)) from None

    def _message(self, number: int, cells: list[str], columns: Mapping[str, int]) -> Message | Unreadable:
        fields = {role: cells[column] for role, column in columns.items() if column < len(cells)}
        name = f"{self.file.path}:{number}"
        is_spam = self.labels.read(fields.pop("label", ""), self.file, number)
        if not any(map(str.strip, fields.values())):
            return Unreadable(name, "the row has no text")
        if "raw" in fields:
            return Message(name, is_spam, fields["raw"].encode(errors="replace"))
        raw = text_message(fields.get("text", ""), fields.get("subject", ""), fields.get("from", ""))
        return Message(name, is_spam, raw)


def _width(cells: Sequence[str]) -> int:
    return max(column for column, cell in enumerate(cells) if cell.strip()) + 1


def _reader(
    lines: Iterable[str], delimiter: str, *, quoted: bool = True, strict: bool = False
) -> Iterator[list[str]]:
    csv.field_size_limit(MAX_MESSAGE_BYTES)
    quoting: Final = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    return csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=strict)
