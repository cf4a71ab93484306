"""Copy a whole store into another database, in the caller's transaction and in the format of the source.

The copy holds all that was sound, and names what was not. A backup is such a copy in a single SQLite file.
The delivery log is left out: it is the most private part, and a backup would keep it far past its time.
"""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, Final, NamedTuple

import sqlalchemy as sql

from bayesgate.errors import BadTableError, InvalidInputError, UnavailableError
from bayesgate.store import files, migrations, schema
from bayesgate.store.databases.sqlite import SqliteDatabase, is_damage, is_intact
from bayesgate.store.folder import stored_tokens
from bayesgate.store.queries import versions
from bayesgate.store.queries.versions import TableStorage

_ROWS_AT_ONCE: Final = 500
# Only in backups: without its tokens a restored store would lock out the relays that feed it.
TOKENS: Final = schema.table_of("tokens", {"name": str, "token": str}, 0, sql.MetaData())


class Source(NamedTuple):
    """A store as it is at one moment."""

    db: sql.Connection
    tables: TableStorage
    # Why a table is left out, by its version's number. The version stays listed, so that the copy can
    # rebuild it or step past it as the source could.
    unsound: Mapping[int, str] = {}

    def checked(self) -> "Source":
        """Load every table. An unchecked source passes a damaged one on as it is."""
        unsound = {}
        for version in versions.listed(self.db):
            try:
                self.tables.load_uncached(self.db, version)
            except BadTableError as damage:
                unsound[version.number] = str(damage)
            except UnavailableError as failure:  # of one file: the database's errors are not yet translated
                unsound[version.number] = f"version {version.id}: {failure}"
        return self._replace(unsound=unsound)

    def copy_to(self, db: sql.Connection, tables: TableStorage) -> dict[str, Any]:
        """Replace what the target holds."""
        newest = self.db.execute(sql.select(schema.head.c.revision)).one()[0]
        listed = versions.listed(self.db)
        left_out, lost = list(self.unsound.values()), list[int]()
        migrations.complete_schema(db)
        for table in schema.metadata.sorted_tables:
            db.execute(table.delete())
            present = migrations.columns_in(self.db, table.name)  # an older format lacks some
            query = sql.select(*(column for column in table.columns if column.name in present))
            if table in (schema.ledger, schema.readings):
                lost += self._copy_revisions(query, db, table, range(1, newest + 1), _ROWS_AT_ONCE)
            elif present and table is not schema.version_chunks and not self._copy_rows(query, db, table):
                left_out.append(f"some rows of the table `{table.name}` cannot be read")
        # Revisions start over from here, so nodes must not take them for the ones that they know.
        db.execute(schema.head.update().values(history=secrets.token_hex(8)))
        if lost:
            left_out.append(_leave_out_reports(db, set(lost)))
        for version in listed:
            chunks = self.tables.chunks(self.db, version)
            if version.number not in self.unsound and (first := next(chunks, None)):
                tables.stage(db, version, chain([first], chunks))
        return {"revision": newest, "versions": len(listed), "left_out": left_out}

    def back_up(self, path: Path, folder: Path) -> dict[str, Any]:
        """`folder` is the store's, which holds its tokens."""
        with files.draft(path.parent) as drafted:
            with closing(SqliteDatabase(drafted, journal="DELETE")) as database, database.exclusive() as db:
                copied = self.copy_to(db, TableStorage(path.parent, in_database=True))
                TOKENS.create(db)
                for name_and_token in stored_tokens(folder).items():
                    db.execute(TOKENS.insert().values(name_and_token))
                db.commit()
            files.publish(drafted, path)
        return copied

    def _copy_revisions(
        self, query: sql.Select[Any], db: sql.Connection, table: sql.Table, wanted: range, at_once: int
    ) -> Iterator[int]:
        """Around a damaged page, rows are fetched one by one. Gives the revisions that cannot be read."""
        (key,) = table.primary_key
        for some in (wanted[at : at + at_once] for at in range(0, len(wanted), at_once)):
            if not self._copy_rows(query.where(key.between(some[0], some[-1])), db, table):
                yield from self._copy_revisions(query, db, table, some, 1) if at_once > 1 else some

    def _copy_rows(self, query: sql.Select[Any], db: sql.Connection, table: sql.Table) -> bool:
        """False if it met damage. Up to _ROWS_AT_ONCE rows are copied all or none."""
        try:
            with self.db.execute(query.execution_options(yield_per=_ROWS_AT_ONCE + 1)) as rows:
                for page in rows.mappings().partitions():
                    db.execute(table.insert(), list(map(dict, page)))
        except ValueError:  # from the decoder of a damaged value
            return False
        except sql.exc.DatabaseError as error:
            if not is_damage(error.orig):
                raise  # a database that is away or busy is no reason to leave anything out
            return False
        return True


@contextmanager
def opened_backup(path: Path) -> Iterator[Source]:
    """Refuses a file that is no backup, is damaged, or is from a later release."""
    if not path.is_file():
        raise InvalidInputError(f"{path}: there is no such file")
    with closing(SqliteDatabase(path, read_only=True)) as database:
        refusal = f"{path} is not a whole bayesgate backup"
        try:
            with database.connect() as db:
                if not (
                    is_intact(db) and migrations.columns_in(db, TOKENS.name) and migrations.format_of(db)
                ):
                    raise InvalidInputError(refusal)
        except UnavailableError as error:
            cause = getattr(error.__cause__, "orig", error.__cause__) or "it is empty"
            raise InvalidInputError(f"{refusal}: {cause}") from error
        with database.snapshot() as db:
            yield Source(db, TableStorage(path.parent, in_database=True))  # only streamed, and never cached


def _leave_out_reports(db: sql.Connection, lost: set[int]) -> str:
    """A replay needs both a report's entry and its text, so what is left of one goes too."""
    ledger, readings, in_order = schema.ledger, schema.readings, sorted(lost)
    expired = sql.select(schema.head.c.expired_through).scalar_subquery()
    is_replayed = (ledger.c.revision > expired) & ledger.c.revoked_in.is_(None)
    for some in (in_order[at : at + _ROWS_AT_ONCE] for at in range(0, len(lost), _ROWS_AT_ONCE)):
        db.execute(readings.delete().where(readings.c.report_id.in_(some)))
        db.execute(ledger.delete().where(ledger.c.report_id.in_(some), is_replayed))
    return f"{len(lost)} entries of the ledger, from revision {min(lost)} to {max(lost)}, cannot be read"
