"""The embedded database wipes deleted text safely, and a failed commit leaves no lock behind."""

import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import Engine, event

from bayesgate.errors import UnavailableError
from bayesgate.store.databases.sqlite import SqliteDatabase


@pytest.fixture
def database(tmp_path):
    with closing(SqliteDatabase(tmp_path / "notes.sqlite")) as database:
        for statement in ("CREATE TABLE notes (text)", "INSERT INTO notes VALUES ('Hushed'), ('Kept')"):
            with database.exclusive() as db:
                db.exec_driver_sql(statement)
                db.commit()
        yield database


def delete_the_secret(database):
    with database.connect() as db:
        db.exec_driver_sql("DELETE FROM notes WHERE text = 'Hushed'")
        db.commit()


def stored(database):
    return b"".join(path.read_bytes() for path in database.path.parent.iterdir())


def can_write(database):
    with closing(sqlite3.connect(database.path, timeout=0)) as other:
        try:
            other.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            return False
    return True


def test_deleted_text_is_wiped_once_no_reader_needs_it(database):
    with database.snapshot() as reader:
        reader.exec_driver_sql("SELECT * FROM notes").all()
        delete_the_secret(database)
        database.forget_deleted()
        assert reader.exec_driver_sql("SELECT count(*) FROM notes").scalar() == 2 and can_write(database)
    assert b"Hushed" in stored(database)
    database.forget_deleted()
    assert b"Hushed" not in stored(database) and b"Kept" in stored(database)


def test_nobody_can_write_during_a_checkpoint(database):
    """Before SQLite 3.51.3, a commit at that moment can corrupt the database."""
    could_write = []

    def try_to_write(_connection, _cursor, statement, *_):
        if "wal_checkpoint" in statement:
            could_write.append(can_write(database))

    delete_the_secret(database)
    event.listen(Engine, "before_cursor_execute", try_to_write)
    try:
        database.forget_deleted()
    finally:
        event.remove(Engine, "before_cursor_execute", try_to_write)
    assert could_write == [False]


def test_a_commit_that_fails_is_rolled_back(database):
    with pytest.raises(UnavailableError, match="FOREIGN KEY"), database.connect() as db:
        db.exec_driver_sql("PRAGMA foreign_keys=ON")
        db.exec_driver_sql(
            "CREATE TABLE tree (id PRIMARY KEY, parent REFERENCES tree DEFERRABLE INITIALLY DEFERRED)"
        )
        db.exec_driver_sql("INSERT INTO tree VALUES (1, 2)")
        db.commit()
    assert can_write(database)


def test_a_connection_that_was_in_use_when_the_service_began_to_stop_is_closed_too(database):
    with database.connect() as db:
        db.exec_driver_sql("SELECT * FROM notes").all()
        database.hurry()
    database.close()
    assert list(database.path.parent.iterdir()) == [database.path]
