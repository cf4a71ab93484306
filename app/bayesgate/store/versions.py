"""Keep numbered, immutable count tables.

A version exists once its row is committed; its table is durable before that. Asking for a missing
version raises NotFoundError, and loading a damaged one raises BadTableError that names it.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, Final, NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from bayesgate.errors import BadTableError, NotFoundError
from bayesgate.model import TableFile, load_table
from bayesgate.store import files
from bayesgate.store.schema import version_chunks, versions

_CHUNK_BYTES: Final = 1 << 20


class Version(NamedTuple):
    number: int
    created_at: float
    kind: str
    parent: str | None
    checksum: str
    scheme: str
    tokens: int
    provenance: dict[str, Any]
    lineage: list[Any]
    revision: int  # it holds no report that was revoked at or before this revision

    @property
    def id(self) -> str:
        return f"v{self.number}"


def listed(db: Connection) -> list[Version]:
    return [Version(*row) for row in db.execute(select(versions).order_by(versions.c.number))]


def find(db: Connection, version_id: str) -> Version:
    spelled = re.fullmatch(r"[vV]?([0-9]{1,9})", version_id)
    row = spelled and db.execute(select(versions).where(versions.c.number == int(spelled[1]))).first()
    if not row:
        raise NotFoundError(f"there is no version {version_id[:40]!r}")
    return Version(*row)


def set_kind(db: Connection, version: Version, kind: str) -> None:
    db.execute(update(versions).where(versions.c.number == version.number).values(kind=kind))


def remove(db: Connection, version: Version) -> None:
    """Its file is the caller's to remove, once this is committed."""
    for table in (versions, version_chunks):
        db.execute(delete(table).where(table.c.number == version.number))


def chunks_of(file: BinaryIO) -> Iterator[bytes]:
    return iter(partial(file.read, _CHUNK_BYTES), b"")


class TableStorage:
    """Where the tables lie: in a folder, or in the database with that folder as a cache."""

    def __init__(self, folder: Path, *, in_database: bool) -> None:
        self.folder = files.private_folder(folder)
        self._in_database = in_database

    def path(self, version: Version) -> Path:
        return self.folder / f"{version.checksum if self._in_database else version.id}.json"

    def add(self, db: Connection, version: Version, drafted: Path) -> None:
        db.execute(insert(versions).values(version._asdict()))
        if self._in_database:
            with drafted.open("rb") as file:
                for position, content in enumerate(chunks_of(file)):
                    row = {"number": version.number, "position": position, "content": content}
                    db.execute(insert(version_chunks), row)
        files.publish(drafted, self.path(version))

    def fetch(self, db: Connection, version: Version) -> Path:
        """The version's table as a file on this machine."""
        path = self.path(version)
        if not path.exists():
            if not self._in_database:
                raise BadTableError(f"version {version.id}: its table {path.name} is missing from the store")
            files.write_whole(path, self._stored_chunks(db, version))
        return path

    def load(self, db: Connection, version: Version) -> TableFile:
        if self._in_database:
            with suppress(BadTableError):
                return self._load_file(db, version)
            self.path(version).unlink(missing_ok=True)  # only the cached copy may be damaged
        return self._load_file(db, version)

    def _load_file(self, db: Connection, version: Version) -> TableFile:
        with files.disk_errors(), self.fetch(db, version).open("rb") as file:
            table = load_table(file, f"version {version.id}")
        if table.checksum != version.checksum:
            raise BadTableError(f"version {version.id}: its file holds another table than the one saved")
        return table

    @staticmethod
    def _stored_chunks(db: Connection, version: Version) -> Iterator[bytes]:
        of_version = select(version_chunks.c.content).where(version_chunks.c.number == version.number)
        position = 0
        while content := db.scalar(of_version.where(version_chunks.c.position == position)):
            yield content
            position += 1
