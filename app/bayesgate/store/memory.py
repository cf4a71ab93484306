"""A SQLite database that is never on disk, and ends with its process."""

import sqlite3

from sqlalchemy import Connection, StaticPool, create_engine

from bayesgate.store.database import Database


class MemoryDatabase(Database):
    """For one thread at a time."""

    _DRIVER_ERROR = sqlite3.Error

    def __init__(self) -> None:
        options = {"poolclass": StaticPool, "paramstyle": "named", "hide_parameters": True}
        super().__init__(create_engine("sqlite://", connect_args={"check_same_thread": False}, **options))

    def create(self) -> None:
        """It has no file."""

    def forget_deleted(self) -> None:
        """It has no file."""

    def hurry(self) -> None:
        """It never waits."""

    def _lock_all(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN")
