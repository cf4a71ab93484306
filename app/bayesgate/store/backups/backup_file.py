"""Write and read backups. A backup is a store in a single SQLite file, in the format of its source.

It holds all that was sound and names what was not. The delivery log is left out: it is the most private
part of a store, and a backup would keep it far past its time.
"""

import io
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Final

from sqlalchemy import Column, Connection, MetaData, Table, Text, insert, inspect, select

from bayesgate.errors import BadTableError, InvalidInputError, UnavailableError
from bayesgate.store import files
from bayesgate.store.backups.copying import Copied, Side, copy_store
from bayesgate.store.databases.sqlite import SqliteDatabase
from bayesgate.store.folder import keep_token, stored_tokens
from bayesgate.store.queries import versions
from bayesgate.store.queries.versions import TableStorage
from bayesgate.store.store import format_of

# Only in backups: without its tokens a restored store would lock out the relays that feed it.
_tokens: Final = Table("tokens", MetaData(), Column("name", Text), Column("token", Text))


def write(source: Side, folder: Path, path: Path, *, unsound: dict[int, str]) -> Copied:
    """`folder` is the store's, which holds its tokens."""
    with files.draft(path.parent) as drafted:
        with closing(SqliteDatabase(drafted, journal="DELETE")) as database, database.exclusive() as db:
            copied = copy_store(source, _side(db, path), unsound=unsound)
            _tokens.create(db)
            for name, token in stored_tokens(folder).items():
                db.execute(insert(_tokens).values(name=name, token=token))
            db.commit()
        files.publish(drafted, path)
    return copied


@contextmanager
def opened(path: Path) -> Iterator[Side]:
    """Refuses a file that is no backup, is damaged, or is from a later release."""
    if not path.is_file():
        raise InvalidInputError(f"{path}: there is no such file")
    with closing(SqliteDatabase(path, read_only=True)) as database:
        try:
            with database.connect() as db:
                found = format_of(db) if is_intact(db) and inspect(db).has_table(_tokens.name) else None
        except UnavailableError as error:
            cause = getattr(error.__cause__, "orig", error.__cause__) or "it is empty"
            raise InvalidInputError(f"{path} is not a whole bayesgate backup: {cause}") from error
        if found is None:
            raise InvalidInputError(f"{path} is not a whole bayesgate backup")
        with database.snapshot() as db:
            yield _side(db, path)


def restore_tokens(backup: Side, folder: Path) -> None:
    for name, token in backup.db.execute(select(_tokens)):
        keep_token(folder, name, token)


def is_intact(db: Connection) -> bool:
    """Of a SQLite database."""
    return bool(db.exec_driver_sql("PRAGMA integrity_check(1)").scalar() == "ok")


def unsound_tables(source: Side) -> dict[int, str]:
    """Load every table, and say by its version's number why one cannot be used."""
    unsound = {}
    for version in versions.listed(source.db):
        try:
            if not (content := b"".join(source.tables.chunks(source.db, version))):
                raise BadTableError(f"version {version.id}: its table is missing")
            versions.checked_table(io.BytesIO(content), version)
        except BadTableError as damage:
            unsound[version.number] = str(damage)
        except UnavailableError as failure:  # of one file: the database's own errors are not yet translated
            unsound[version.number] = f"version {version.id}: {failure}"
    return unsound


def _side(db: Connection, path: Path) -> Side:
    # Its tables are only ever streamed, so the cache folder is never made.
    return Side(db, TableStorage(path.parent, in_database=True))
