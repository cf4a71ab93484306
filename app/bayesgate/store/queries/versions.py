"""Keep numbered, immutable count tables.

A version exists once its row is committed; its table is durable before that. Asking for a missing
version raises NotFoundError, and loading a damaged one raises BadTableError that names it.
"""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Final

from sqlalchemy import Connection, delete, insert, select, update

from bayesgate import model
from bayesgate.errors import BadTableError, DiskFullError, NotFoundError
from bayesgate.store import files
from bayesgate.store.folder import numbered_tables
from bayesgate.store.schema import Version, version_chunks, versions
from bayesgate.tokens import TokenSettings

_CHUNK_BYTES: Final = 1 << 20
# As a version's revision: it lacks a report that was reinstated since, so it has to be rebuilt.
OUTDATED: Final = -1


def listed(db: Connection) -> list[Version]:
    return [Version(*row) for row in db.execute(select(versions).order_by(versions.c.number))]


def find(db: Connection, version_id: str) -> Version:
    spelled = re.fullmatch(r"[vV]?([0-9]{1,9})", version_id)
    row = spelled and db.execute(select(versions).where(versions.c.number == int(spelled[1]))).first()
    if not row:
        raise NotFoundError(f"there is no version {version_id[:40]!r}")
    return Version(*row)


def amend(db: Connection, version: Version, **columns: object) -> None:
    db.execute(update(versions).where(versions.c.number == version.number).values(columns))


def outdate(db: Connection, made: range, first: int, last: int) -> None:
    """Mark those that were `made` at these revisions, and should hold a step from `first` to `last`."""
    for version in listed(db):
        if version.revision in made and any(a <= last and first <= b for a, b, *_ in version.lineage[1]):
            amend(db, version, revision=OUTDATED)


def remove(db: Connection, version: Version) -> None:
    """Its file is the caller's to remove, once this is committed."""
    for table in (versions, version_chunks):
        db.execute(delete(table).where(table.c.number == version.number))


class TableStorage:
    """Where the tables lie: in a folder, or in the database with that folder as a cache."""

    def __init__(self, folder: Path, *, in_database: bool) -> None:
        self.in_database = in_database
        self._folder = folder
        # By checksum. The next `load` takes one, since reading a large table back is a fifth of training it.
        self.at_hand: dict[str, model.TableFile] = {}

    @property
    def folder(self) -> Path:
        """Made when first asked for, so that a command which only reads leaves nothing behind."""
        files.private_folder(self._folder.parent)
        return files.private_folder(self._folder)

    def path(self, version: Version) -> Path:
        if self.in_database:
            return self._folder / f"{version.checksum}.json"
        staged = self._staged_path(version)
        return staged if staged.exists() else self._own_path(version)

    def numbered_files(self) -> dict[Path, int]:
        return numbered_tables(self._folder)

    def add(self, db: Connection, version: Version, drafted: Path) -> None:
        db.execute(insert(versions).values(version._asdict()))
        if self.in_database:
            self.stage(db, version, _chunks_in(drafted))
        files.publish(drafted, self.path(version))

    def stage(self, db: Connection, version: Version, chunks: Iterable[bytes]) -> None:
        """Take in a table from another store. A file of the same number stays as it is until `settle`."""
        if self.in_database:
            for position, content in enumerate(chunks):
                db.execute(insert(version_chunks).values((version.number, position, content)))
        else:
            files.write_whole(self.folder / self._staged_path(version).name, chunks)

    def replace(self, db: Connection, version: Version, drafted: Path) -> None:
        """Give a version's number to another table. The former's file stays until `settle`."""
        remove(db, version)
        db.execute(insert(versions).values(version._asdict()))
        self.stage(db, version, _chunks_in(drafted))

    def settle(self, db: Connection) -> None:
        """After the commit: give staged tables their names, and remove those that are no longer listed."""
        for version in (wanted := listed(db)):
            if (staged := self._staged_path(version)).exists():
                files.publish(staged, self._own_path(version))
        stored = self._folder.glob("*.json") if self.in_database else self.numbered_files()
        for path in set(stored) - set(map(self.path, wanted)):
            path.unlink(missing_ok=True)

    def chunks(self, db: Connection, version: Version) -> Iterator[bytes]:
        """The table's bytes as they are stored, unchecked. None at all if it is missing."""
        if self.in_database:
            query = select(version_chunks.c.content).where(version_chunks.c.number == version.number)
            position = 0
            while content := db.scalar(query.where(version_chunks.c.position == position)):
                yield content
                position += 1
        else:
            with files.disk_errors(), suppress(FileNotFoundError):
                yield from _chunks_in(self.path(version))

    def fetch(self, db: Connection, version: Version) -> Path:
        """The version's table as a file on this machine."""
        path = self.path(version)
        if not path.exists():
            if not self.in_database:
                raise BadTableError(f"version {version.id}: its table {path.name} is missing from the store")
            files.write_whole(self.folder / path.name, self.chunks(db, version))
        return path

    def load(self, db: Connection, version: Version) -> model.TableFile:
        if version.checksum in self.at_hand:
            return self.at_hand.pop(version.checksum)
        try:
            with files.disk_errors(), self.fetch(db, version).open("rb") as file:
                return _checked(file, version)
        except (BadTableError, DiskFullError):
            if not self.in_database:
                raise
        self.path(version).unlink(missing_ok=True)  # only the cached copy may be at fault
        return self.load_uncached(db, version)

    def load_uncached(self, db: Connection, version: Version) -> model.TableFile:
        if not (content := b"".join(self.chunks(db, version))):
            raise BadTableError(f"version {version.id}: its table is missing")
        return _checked(io.BytesIO(content), version)

    def token_settings(self, db: Connection, version: Version) -> TokenSettings:
        with files.disk_errors(), self.fetch(db, version).open("rb") as file:
            return model.read_head(file, f"version {version.id}").settings.tokens

    def _own_path(self, version: Version) -> Path:
        return self._folder / f"{version.id}.json"

    def _staged_path(self, version: Version) -> Path:
        return self._folder / f"{version.id}-{version.checksum[-16:]}.json"


def _checked(file: BinaryIO, version: Version) -> model.TableFile:
    table = model.load_table(file, f"version {version.id}")
    if table.checksum != version.checksum:
        raise BadTableError(f"version {version.id}: its file holds another table than the one saved")
    return table


def _chunks_in(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk
