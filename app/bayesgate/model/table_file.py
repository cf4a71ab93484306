"""Write and read a count table: one JSON document, laid out to be handled a line at a time.

The checksum covers values, not layout, so a re-indented table still loads, though with more memory.
A table that is damaged, inconsistent or of a newer format raises BadTableError.
"""

import array
import hashlib
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, Final, NamedTuple

import numpy as np
import orjson
from pydantic import BaseModel, ConfigDict, ValidationError

from bayesgate.errors import BadTableError, InvalidInputError
from bayesgate.model.model import MOST_ROWS, Model
from bayesgate.model.settings import ModelSettings, first_fault
from bayesgate.model.table import COLUMNS, HAM, SPAM, Table
from bayesgate.model.textbook import Floats
from bayesgate.model.totals import LARGEST_COUNT, Totals
from bayesgate.tokens.keys import keys_of

FORMAT: Final = 1
_BLOCK_BYTES: Final = 50_000  # of names: some four thousand tokens
_BLOCKS_OPEN: Final = b',"blocks":[\n'
_BLOCKS_CLOSE: Final = b"],"


class TableFile(NamedTuple):
    model: Model
    provenance: dict[str, Any]
    state: dict[str, Any] | None
    checksum: str


class _Head(BaseModel):
    """Everything but the blocks and the checksum."""

    model_config = ConfigDict(extra="forbid")

    format: int
    settings: ModelSettings
    size: int
    totals: Totals
    provenance: dict[str, Any]
    state: dict[str, Any] | None


class _Checksum:
    def __init__(self) -> None:
        self._names, self._counts = hashlib.sha256(), hashlib.sha256()

    def add(self, lines: bytes, counts: Floats) -> None:
        self._names.update(lines)
        self._counts.update(np.ascontiguousarray(counts, "<f8").data)

    def finish(self, head: dict[str, Any]) -> str:
        text = orjson.dumps(head, option=orjson.OPT_SORT_KEYS)
        for end in (b",", b"]", b"}"):  # some JSON tools write 1.0 as 1
            text = text.replace(b".0" + end, end)
        return "sha256:" + hashlib.sha256(text + self._names.digest() + self._counts.digest()).hexdigest()


class TableDump:
    """The chunks of a table's file. The model must not change until the last has been taken."""

    def __init__(self, model: Model, provenance: dict[str, Any], state: dict[str, Any] | None) -> None:
        self._model = model
        self._head = {
            "format": FORMAT,
            "settings": model.settings.model_dump(mode="json"),
            "size": model.size,
            "totals": model.totals.model_dump(),
            "provenance": provenance,
            "state": state,
        }
        self._checksum: str | None = None

    @property
    def checksum(self) -> str:
        """Free once the chunks have been taken; before that it costs a pass over the table."""
        if self._checksum is None:
            for _ in self._blocks():
                pass
        assert self._checksum is not None
        return self._checksum

    def __iter__(self) -> Iterator[bytes]:
        yield orjson.dumps(self._head)[:-1] + _BLOCKS_OPEN
        separator = b""
        for lines, counts in self._blocks():
            block: dict[str, Any] = {"tokens": lines[:-1].decode().split("\n")}
            block.update(zip(COLUMNS[self._model.settings.scheme], counts.T.copy(), strict=True))
            yield separator + orjson.dumps(block, option=orjson.OPT_SERIALIZE_NUMPY) + b"\n"
            separator = b","
        yield _BLOCKS_CLOSE + b'"checksum":"%s"}\n' % self.checksum.encode()

    def _blocks(self) -> Iterator[tuple[bytes, Floats]]:
        checksum = _Checksum()
        for block in self._model.table.blocks(_BLOCK_BYTES):
            checksum.add(*block)
            yield block
        self._checksum = checksum.finish(self._head)


def dump_table(model: Model, provenance: dict[str, Any], state: dict[str, Any] | None = None) -> TableDump:
    return TableDump(model, provenance, state)


def load_table(stream: BinaryIO, name: str) -> TableFile:
    """Read and check a table. `name` is how errors refer to it."""
    try:
        return _load(stream)
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        cause = "it is cut short, or is not valid JSON"
    except ValidationError as error:
        cause = first_fault(error)
    except InvalidInputError as error:
        cause = str(error)
    raise BadTableError(f"the table {name} cannot be used: {cause}")


def _load(stream: BinaryIO) -> TableFile:
    head, blocks = _parse(stream)
    ending = {"checksum": head.pop("checksum", None)}
    checked = _Head.model_validate(head)
    _require(0 <= checked.size <= MOST_ROWS, f"its size must be from 0 to {MOST_ROWS:,} tokens")
    model = Model(checked.settings)
    columns = COLUMNS[checked.settings.scheme]
    model.table, model.totals, model.size = Table(len(columns), checked.size), checked.totals, checked.size
    checksum = _Checksum()
    for block in _blocks_by_line(stream, ending) if blocks is None else blocks:
        lines, counts = _read_block(block, columns)
        first = model.table.used
        _require(first + len(counts) <= model.size, "it has more tokens than its size says")
        _require(model.table.append(keys_of(lines), lines), "a token is repeated")
        model.table.counts[first : model.table.used] = counts
        checksum.add(lines, counts)
    _require(model.table.used == model.size, "it has fewer tokens than its size says")
    digest = checksum.finish(head)
    _require(ending == {"checksum": digest}, "its checksum does not match, so it was altered or damaged")
    return TableFile(model, checked.provenance, checked.state, digest)


def _parse(stream: BinaryIO) -> tuple[dict[str, Any], Iterable[Any] | None]:
    """The head, and the blocks unless they are still to be read from the stream, a line each."""
    first = stream.readline().removeprefix(b"\xef\xbb\xbf")
    by_line = first.startswith(b'{"format":') and first.endswith(_BLOCKS_OPEN)
    head = orjson.loads(first.removesuffix(_BLOCKS_OPEN) + b"}" if by_line else first + stream.read())
    _require(isinstance(head, dict) and type(head.get("format")) is int, "it has no format number")
    _require(head["format"] <= FORMAT, f"its format, {head['format']}, is newer than this release reads")
    _require(head["format"] == FORMAT, "its format number is not valid")
    if by_line:
        return head, None
    blocks = head.pop("blocks", None)
    _require(isinstance(blocks, list), "it has no list of blocks")
    return head, blocks


def _blocks_by_line(stream: BinaryIO, ending: dict[str, Any]) -> Iterator[Any]:
    while not (line := stream.readline()).startswith(_BLOCKS_CLOSE):
        yield orjson.loads(line.removeprefix(b","))
    ending.update(orjson.loads(b"{" + line.removeprefix(_BLOCKS_CLOSE) + stream.read()))


def _read_block(block: Any, columns: tuple[str, ...]) -> tuple[bytes, Floats]:
    shape = f"a block must be lists of one length, named tokens, {', '.join(columns)}"
    _require(isinstance(block, dict) and block.keys() == {"tokens", *columns}, shape)
    names = block["tokens"]
    _require(
        all(isinstance(each, list) and len(each) == len(names) for each in (names, *block.values())), shape
    )
    counts = np.empty((len(names), len(columns)))
    try:
        lines = "\n".join([*names, ""]).encode()
        for place, column in enumerate(columns):
            counts[:, place] = np.frombuffer(array.array("d", block[column]))
    except TypeError:
        raise InvalidInputError("tokens must be strings, and counts must be numbers") from None
    _require(lines.count(b"\n") == len(names), "a token has a line break in it")
    _require(bool(((counts >= 0) & (counts <= LARGEST_COUNT)).all()), "a count is negative or too large")
    _require(bool((counts[:, SPAM] + counts[:, HAM] > 0).all()), "a token has no count in either class")
    return lines, counts


def _require(condition: bool, cause: str) -> None:
    if not condition:
        raise InvalidInputError(cause)
