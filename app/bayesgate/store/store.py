"""A store: a folder, with its database inside it or in PostgreSQL. It is begun, opened and tidied here.

A new store is begun only where there is no trace of an earlier one. A refusal touches nothing.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final

from sqlalchemy import Connection

from bayesgate.clock import DAY, now
from bayesgate.errors import DiskFullError, InvalidInputError, NotFoundError, UnavailableError
from bayesgate.log import log
from bayesgate.store import files, migrations
from bayesgate.store.copying import Source
from bayesgate.store.databases.database import Database
from bayesgate.store.databases.sqlite import SqliteDatabase
from bayesgate.store.folder import BEGINNING, CACHE, LEDGER, VERSIONS, loss_of_store, refuse_a_clusters
from bayesgate.store.queries import ledger, versions
from bayesgate.store.reserve import Reserve
from bayesgate.store.schema import STORE_FORMAT

# However short the retention, an upgrade can be undone for this long.
_WAY_BACK_DAYS: Final = 30


class Store:
    def __init__(self, folder: Path, database_url: str | None) -> None:
        """Creates no file and connects to nothing, so that a node can start while its database is away."""
        self.folder, self.is_embedded, self.reserve = folder, not database_url, Reserve(folder)
        self.database = _postgres(database_url) if database_url else SqliteDatabase(folder / LEDGER)
        tables = folder / (VERSIONS if self.is_embedded else CACHE)
        self.tables = versions.TableStorage(tables, in_database=not self.is_embedded)
        self.way_back = folder / f"before-format-{STORE_FORMAT}.backup"

    def open(self) -> None:
        """Check the store, and upgrade it if it is older. NotFoundError if none was ever there."""
        if self.is_embedded:
            refuse_a_clusters(self.folder)
        if self.required_format() < STORE_FORMAT:
            self._upgrade()
        if (self.folder / BEGINNING).exists():
            (self.folder / BEGINNING).unlink(missing_ok=True)
        with self.database.connect() as db:
            if ledger.read_head(db).last_version < max(self.tables.numbered_files().values(), default=0):
                self._set_aside_unlisted_tables(db)

    @contextmanager
    def beginning(self) -> Iterator[Connection | None]:
        """A transaction with empty tables, for the caller to fill and commit. None if another came first."""
        with files.disk_errors():
            (files.private_folder(self.folder) / BEGINNING).touch(0o600)
        with self.database.exclusive() as db:
            if is_first := migrations.format_of(db) is None:
                migrations.complete_schema(db)
            yield db if is_first else None
        (self.folder / BEGINNING).unlink(missing_ok=True)

    def format(self) -> int | None:
        """None if there is no store. One from a later release is refused."""
        if self.is_embedded and not files.size_of(self.folder / LEDGER):
            return None
        self.reserve.make_room_to_start()
        with self.database.connect() as db:
            return migrations.format_of(db)

    def required_format(self) -> int:
        loss = loss_of_store(self.folder, is_embedded=self.is_embedded)
        if found := self.format():
            return found
        place = self.folder if self.is_embedded else "the database"
        raise loss or NotFoundError(f"there is no store in {place}: `bayesgate serve` or `train` begins one")

    def tidy(self, *, retention_days: float) -> None:
        with self.database.connect() as db, files.disk_errors():
            self._set_aside_unlisted_tables(db)
            self.tables.settle(db)
            files.remove_abandoned_drafts(self.folder, self.tables.folder)
            # The backup from before an upgrade holds private text, so it expires as that text would have.
            for path in self.folder.glob("before-format-*.backup"):
                if now() - path.stat().st_mtime > max(retention_days, _WAY_BACK_DAYS) * DAY:
                    path.unlink()
                    log("way_back_expired", file=path)
        self.reserve.fill(self.tables.folder)

    def _set_aside_unlisted_tables(self, db: Connection) -> None:
        """A ledger put back from an older copy knows nothing of later tables, and would reuse their names."""
        newest = ledger.lock_head(db).last_version  # locked, since a writer may be about to commit one
        if unlisted := [path for path, number in self.tables.numbered_files().items() if number > newest]:
            log("tables_set_aside", folder=files.set_aside(self.folder, "unlisted", unlisted))

    def _upgrade(self) -> None:
        """In one transaction, after backing the store up as it was."""
        try:
            with self.database.exclusive() as db:
                if (found := migrations.format_of(db)) in (None, STORE_FORMAT):
                    return  # another process came first
                log("upgrading", format=found, to=STORE_FORMAT, way_back=self.way_back.absolute())
                migrations.complete_schema(db)
                migrations.convert_excerpts(db, self.tables)  # first, so that the backup holds none
                Source(db, self.tables).back_up(self.way_back, files.private_folder(self.folder))
                migrations.migrate_rows(db, self.tables)
                db.commit()
            self.database.forget_deleted()
        except DiskFullError as full:
            raise UnavailableError(
                f"the store was not upgraded, and is unchanged: {self.folder} needs room for a backup; {full}"
            ) from full


def _postgres(url: str) -> Database:
    try:
        from bayesgate.store.databases.postgres import PostgresDatabase
    except ImportError:
        raise InvalidInputError("PostgreSQL needs the `postgres` extra: pip install '.[postgres]'") from None
    return PostgresDatabase(url)
