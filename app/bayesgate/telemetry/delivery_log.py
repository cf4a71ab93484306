"""The keeper's end of the delivery log: it writes what the workers noted, and deletes what is too old.

Records that cannot be written are dropped and counted. With the log turned off, the newest verdicts
are held in memory instead, so that a report can still be counted against its verdict.
"""

import marshal
import secrets
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, Final, NamedTuple

from sqlalchemy import ColumnElement, Connection, inspect

from bayesgate.clock import DAY, RateLimit, now
from bayesgate.errors import DamagedStoreError, UnavailableError
from bayesgate.mail import Reading
from bayesgate.senders.authors import traits_of
from bayesgate.settings import Settings
from bayesgate.store import files
from bayesgate.store.databases.database import Database
from bayesgate.store.databases.sqlite import SqliteDatabase
from bayesgate.store.queries import deliveries
from bayesgate.store.queries.deliveries import column
from bayesgate.store.store import Store
from bayesgate.telemetry.records import Record, row_of

WRITE_SECONDS: Final = 0.2

_FILE_NAME: Final = "deliveries.sqlite"
_PAGE_BYTES: Final = 16_384  # larger than usual, so that a search makes fewer reads
_ROWS_AT_ONCE: Final = 500
_RECORDS_IN_MEMORY: Final = 200_000  # about 25 MB
# Until a write succeeds or this has passed, so that sparse mail does not make the trouble come and go.
_TROUBLE_SECONDS: Final = 10.0
_PLACING_SECONDS: Final = 2.0
# They wait only while a long change holds the ledger.
_MOST_PICKED_WAITING: Final = 10_000


class Picked(NamedTuple):
    """A delivery that is to become a sample."""

    at: float
    delivery: int | None  # its id, if it is in the log
    identity: bytes
    reading: Reading
    may_teach: bool
    recipients: tuple[str, ...] = ()


class DeliveryLog:
    def __init__(self, settings: Settings, store: Store, keys_of: Callable[[Reading], bytes | None]) -> None:
        self.take_records: Callable[[], list[bytes]] | None = None  # the workers', in a running service
        self.dropped = 0
        self.picked: deque[Picked] = deque(maxlen=_MOST_PICKED_WAITING)
        self._keys_of = keys_of
        self._settings, self._store = settings, store
        self._database: Database = store.database
        if not settings.delivery_log:
            self._database = Database()
        elif not settings.database_url:
            self._database = SqliteDatabase(store.folder / _FILE_NAME, page_bytes=_PAGE_BYTES)
        self._lock = threading.RLock()
        self._unplaced: list[Record] = []  # mailboxes' verdicts
        self._is_created = False
        self._failure: UnavailableError | None = None  # of the last write
        self._failed_at = 0.0
        # Clearing SQLite's own log of deleted rows waits for the disk, so it is done less often.
        self._expiring, self._scrubbing = RateLimit(a_second=1, at_once=0), RateLimit(a_second=0.1, at_once=0)
        self._is_scrubbed = True
        self._stored_log_may_remain = not settings.delivery_log

    def collect(self) -> None:
        """Write all that the workers have noted so far. Never fails; call it outside the ledger's lock."""
        with self._lock:
            rows: list[tuple[Any, ...]] = []
            kept: dict[int, deliveries.Keys] = {}  # by the place of a row
            picked: dict[int, Picked] = {}
            for noted, enclosure in map(marshal.loads, self.take_records() if self.take_records else ()):
                if isinstance(row := row_of(noted), Record):
                    self._unplaced.append(row)
                    continue
                if enclosure:
                    identity, fields, is_picked, may_teach, is_doubtful, recipients = enclosure
                    reading = Reading(*fields)
                    if is_doubtful and (keys := self._keys_of(reading)):
                        kept[len(rows)] = deliveries.Keys(identity, keys, traits_of(reading).pack())
                    if is_picked:
                        picked[len(rows)] = Picked(row[0], None, identity, reading, may_teach, recipients)
                rows.append(row)
            first_id = self._write(rows, kept) if rows or self._unplaced or not self._is_created else None
            for place, each in picked.items():
                id = first_id + place if first_id and self._settings.delivery_log else None
                self.picked.append(each._replace(delivery=id))

    def keep_up(self) -> None:
        """Call it every WRITE_SECONDS. Raises UnavailableError while records cannot be written."""
        self.collect()
        if not self._expiring.is_spent():
            self._expire()
        if self._stored_log_may_remain:
            self._erase_stored_log()
        if self._failure and now() - self._failed_at < _TROUBLE_SECONDS:
            raise self._failure

    def copies(self, asked: Sequence[tuple[tuple[int, int], str]]) -> list[list[Record]]:
        """Of each message, given its keys and a mailbox. Call `collect` first.

        None are found while the log is broken, which must not stop a report.
        """
        if self._is_created:
            # A database in memory has one connection. The others need not wait for a batch to be written.
            turn = nullcontext() if self._settings.delivery_log else self._lock
            with suppress(UnavailableError), turn, self.connect() as db:
                return [list(map(Record.of, deliveries.copies(db, *each))) for each in asked]
        return [[] for _ in asked]

    def rows(self, *conditions: ColumnElement[bool]) -> Iterator[Any]:
        """The deliveries that were collected, newest first. A search has no time to make a Record of each."""
        if self._settings.delivery_log:
            query = deliveries.NEWEST.where(*conditions).execution_options(yield_per=_ROWS_AT_ONCE)
            with self.connect() as db, db.execute(query) as rows:
                yield from rows

    def with_ids(self, ids: Sequence[int]) -> dict[int, Record]:
        return {row.id: Record.of(row) for row in self.rows(column.id.in_(ids))} if ids else {}

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        try:
            if not self._is_created:
                # Reports keep these ids, so a new log must use none of an older one's, nor of another node's.
                ids_after = int(now() * 1000) if self._settings.delivery_log else secrets.randbits(62)
                deliveries.create(self._database, ids_after=ids_after)
                self._is_created = True
            with self._database.connect() as db:
                yield db
        except DamagedStoreError as damage:
            self._is_created = False
            self._database.close()
            advice = "If this lasts, delete the file: a new log then begins"
            raise UnavailableError(f"the delivery log {_FILE_NAME} is damaged or gone. {advice}") from damage

    def erase(self, records: Mapping[int, Record | None]) -> None:
        """Replace these records, or with None delete them, and wipe what they held."""
        with self._writing() as (db, _):
            for id, record in records.items():
                if record:
                    deliveries.amend(db, id, record.columns())
                else:
                    deliveries.drop(db, id, id)
        with self._lock:
            self._is_scrubbed = False  # in case a long search keeps it from being wiped now
            self._database.forget_deleted(thoroughly=True)

    def downgrade(self) -> None:
        """Leave only what release 0.2.0 can read, and will expire."""
        with self._writing() as (db, _):
            for record in map(Record.of, self.rows()):
                deliveries.amend(db, record.id, record.columns(in_format_2=True))
            deliveries.keys_table.drop(db)

    def close(self) -> None:
        self._database.hurry()
        if self.take_records:
            self.collect()
        self._database.close()

    def _write(self, rows: list[tuple[Any, ...]], kept: dict[int, deliveries.Keys]) -> int | None:
        """Gives the id of the first row, if they were written."""
        waiting, self._unplaced = self._unplaced, []
        try:
            with self._writing(len(rows)) as (db, first_id):
                deliveries.append(db, first_id, rows, kept)
                self._unplaced = [each for each in waiting if not _place(db, each)]
        except UnavailableError as failure:
            self.dropped += len(rows)
            self._failure, self._failed_at = failure, now()
            return None
        self._failure = None
        return first_id

    @contextmanager
    def _writing(self, new_ids: int = 0) -> Iterator[tuple[Connection, int]]:
        """A transaction, and the first of the new ids."""
        with self._lock, self.connect() as db:
            yield db, deliveries.lock(db, new_ids)
            db.commit()

    def _expire(self) -> None:
        settings = self._settings
        keep = settings.delivery_log_records if settings.delivery_log else _RECORDS_IN_MEMORY
        made_before = now() - settings.delivery_log_days * DAY
        with self._lock:
            with self.connect() as db:
                dropped = deliveries.drop_oldest(db, made_before=made_before, keep=keep)
            self._expiring.spend(dropped < deliveries.MOST_DROPPED_AT_ONCE)  # else it goes on at once
            self._is_scrubbed &= not dropped
            if not self._is_scrubbed and self._scrubbing.admits():
                self._database.forget_deleted()
                self._is_scrubbed = True

    def _erase_stored_log(self) -> None:
        """What was logged before the log was turned off would otherwise never expire."""
        if self._settings.database_url:
            with self._store.database.connect() as db:
                for table in (deliveries.table, deliveries.keys_table):
                    if inspect(db).has_table(table.name):
                        db.execute(table.delete())
                db.commit()
        else:
            with files.disk_errors():
                for path in self._store.folder.glob(f"{_FILE_NAME}*"):
                    path.unlink(missing_ok=True)
        self._stored_log_may_remain = False


def _place(db: Connection, given: Record) -> bool:
    """Add a mailbox's verdict to its delivery. False while another node may have yet to write that."""
    copies = map(Record.of, deliveries.copies(db, (given.key, given.key), ""))
    if copy := next((each for each in copies if each.action and each.queue_id == given.queue_id), None):
        deliveries.amend(db, copy.id, copy.with_verdicts_of(given).columns())
    return bool(copy) or now() - given.at >= _PLACING_SECONDS
