"""Write and read a count table: one JSON document, laid out to be handled a line at a time.

The checksum covers values, not layout, so a re-indented table still loads, though with more memory.
A table that is damaged, inconsistent or of a newer format raises BadTableError.
"""

import hashlib
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO, Final, NamedTuple

import numpy as np
import orjson

from bayesgate.errors import InvalidInputError
from bayesgate.labels import HAM, SPAM
from bayesgate.model import table_head
from bayesgate.model.model import Model
from bayesgate.model.table import SUMS, Floats, Table
from bayesgate.model.table_head import BLOCKS_CLOSE, BLOCKS_OPEN, LARGEST_COUNT, Totals, require
from bayesgate.tokens.unspelled import keys_of_rows

_BLOCK_BYTES: Final = 50_000  # of names: some four thousand tokens


class TableFile(NamedTuple):
    model: Model
    provenance: dict[str, Any]
    state: dict[str, Any] | None
    checksum: str  # as stored, also where the table was of an older format


class _Checksum:
    def __init__(self) -> None:
        self._names, self._counts = hashlib.sha256(), hashlib.sha256()

    def add(self, lines: bytes, counts: Floats) -> None:
        self._names.update(lines)
        self._counts.update(np.ascontiguousarray(counts, "<f8").data)

    def finish(self, head: dict[str, Any]) -> str:
        text = orjson.dumps(head, default=tuple, option=orjson.OPT_SORT_KEYS)
        for end in (b",", b"]", b"}"):  # some JSON tools write 1.0 as 1
            text = text.replace(b".0" + end, end)
        return "sha256:" + hashlib.sha256(text + self._names.digest() + self._counts.digest()).hexdigest()


class TableDump:
    """The chunks of a table's file. The model must not change until the last has been taken."""

    checksum: str  # known once the last has been taken

    def __init__(self, model: Model, provenance: dict[str, Any], state: dict[str, Any] | None) -> None:
        self._model = model
        self._head = {
            "format": table_head.FORMAT,
            "versions": table_head.VERSIONS.model_dump(),
            "settings": model.settings.model_dump(mode="json"),
            "size": model.size,
            "totals": model.totals.model_dump() | dict(zip(SUMS, model.table.sums.tolist(), strict=True)),
            "provenance": provenance,
            "state": state,
        }

    def __iter__(self) -> Iterator[bytes]:
        yield orjson.dumps(self._head, default=tuple)[:-1] + BLOCKS_OPEN
        separator, checksum = b"", _Checksum()
        for lines, counts in self._model.table.blocks(_BLOCK_BYTES):
            checksum.add(lines, counts)
            block: dict[str, Any] = {"tokens": lines[:-1].decode().split("\n")}
            block.update(zip(self._model.settings.columns, counts.T.copy(), strict=True))
            yield separator + orjson.dumps(block, option=orjson.OPT_SERIALIZE_NUMPY) + b"\n"
            separator = b","
        self.checksum = checksum.finish(self._head)
        yield BLOCKS_CLOSE + b'"checksum":"%s"}\n' % self.checksum.encode()


def dump_table(model: Model, provenance: dict[str, Any], state: dict[str, Any] | None = None) -> TableDump:
    return TableDump(model, provenance, state)


def load_table(stream: BinaryIO, name: str) -> TableFile:
    """Read and check a table. `name` is how errors refer to it."""
    with table_head.refusing_table(name):
        checked, head, blocks, ending = table_head.parse(stream)
        model = Model(checked.settings)
        columns, totals = model.settings.columns, checked.totals
        model.table, model.size = Table(len(columns), checked.size), checked.size
        model.table.sums[:] = [getattr(totals, name) for name in SUMS]
        model.totals = Totals(**totals.model_dump(include=set(Totals.model_fields)))
        checksum = _Checksum()
        for block in blocks:
            lines, counts = _read_block(block, columns)
            first = model.table.used
            require(first + len(counts) <= model.size, "it has more tokens than its size says")
            require(model.table.append(keys_of_rows(lines), lines), "a token is repeated")
            model.table.counts[first : model.table.used] = counts
            checksum.add(lines, counts)
        require(model.table.used == model.size, "it has fewer tokens than its size says")
        digest = checksum.finish(head)
        require(ending == {"checksum": digest}, "its checksum does not match, so it was altered or damaged")
    return TableFile(model, checked.provenance, checked.state, digest)


def _read_block(block: Any, columns: tuple[str, ...]) -> tuple[bytes, Floats]:
    shape = f"a block must be lists of one length, named tokens, {', '.join(columns)}"
    require(isinstance(block, dict) and block.keys() == {"tokens", *columns}, shape)
    names = block["tokens"]
    require(
        all(isinstance(each, list) and len(each) == len(names) for each in (names, *block.values())), shape
    )
    counts = np.empty((len(names), len(columns)))
    try:
        lines = "\n".join([*names, ""]).encode()
        for place, column in enumerate(columns):
            counts[:, place] = np.frombuffer(struct.pack(f"{len(names)}d", *block[column]))
    except (TypeError, struct.error):
        raise InvalidInputError("tokens must be strings, and counts must be numbers") from None
    require(lines.count(b"\n") == len(names), "a token has a line break in it")
    require(bool(((counts >= 0) & (counts <= LARGEST_COUNT)).all()), "a count is negative or too large")
    require(bool((counts[:, SPAM] + counts[:, HAM] > 0).all()), "a token has no count in either class")
    return lines, counts
