"""Read labelled messages from CSV, TSV or JSON Lines, whichever the content turns out to be.

An unknown label, an ambiguous column or a broken row is an InvalidInputError that names the line.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from statistics import median_high

from bayesgate.errors import InvalidInputError
from bayesgate.sources.columns import ColumnError, find_columns, is_header
from bayesgate.sources.delimited import SAMPLE_ROWS, Row, delimiter_of, rows_of
from bayesgate.sources.items import Message, RawMessage, TextMessage, Unreadable
from bayesgate.sources.labels import Labels
from bayesgate.sources.text_files import TextFile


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
        delimiter = delimiter_of(self._file, self._is_label)
        rows = rows_of(self._file, delimiter, self._is_label)
        head = list(islice(rows, SAMPLE_ROWS))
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
