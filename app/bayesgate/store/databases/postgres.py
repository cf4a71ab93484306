"""The shared database: PostgreSQL, reached directly or through a pooler.

Nothing here relies on a session's state, since a pooler in transaction mode gives each transaction another.
"""

import logging
import re
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Final

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Dumper, Loader
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, create_engine, event, exc, inspect

from bayesgate.errors import InvalidInputError, UnavailableError
from bayesgate.store import schema
from bayesgate.store.databases.database import Database
from bayesgate.store.databases.postgres_watchdog import WatchedConnection

_SCHEMA_LOCK_KEY: Final = 0x62617965
_DEFAULTS: Final = {
    "connect_timeout": 3,
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 10,
    "target_session_attrs": "read-write",  # of several hosts, the primary
    "application_name": "bayesgate",
    "prepare_threshold": None,  # a pooler would look for a prepared statement in another session
}
_NAME_BYTES: Final = 50  # of the 63 that the server keeps
_SCHEME: Final = re.compile(r"postgres(ql(\+psycopg)?)?://")
_BAD_URL: Final = (
    "the database URL is not postgresql://user:password@host:port/name. "
    "In a password, write % as %25, / as %2F, @ as %40 and a space as %20"
)
_SUB: Final = "\x1a"
_ESCAPED: Final = re.compile(f"{_SUB}([0-9a-f]{{1,6}});")

# Its warnings repeat errors that are raised anyway, and would put plain text among the JSON of the log.
logging.getLogger("psycopg").addHandler(logging.NullHandler())


class PostgresDatabase(Database):
    _DRIVER_ERROR = psycopg.Error
    _BEGIN_SNAPSHOT = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"

    def __init__(self, url: str) -> None:
        self._parameters: dict[str, Any] = _parameters_of(url) | {"client_encoding": "UTF8"}
        self._hurry, self._cut_sessions = threading.Event(), set[str]()
        super().__init__(create_engine("postgresql+psycopg://", hide_parameters=True))
        event.listen(self._engine, "do_connect", self._open)

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        with super().connect() as connection:
            watched: Any = connection.connection.driver_connection
            try:
                yield connection
            except exc.DBAPIError as error:
                if watched.cut_because:
                    raise psycopg.OperationalError(watched.cut_because) from error
                raise

    def hurry(self) -> None:
        self._hurry.set()

    def _lock_all(self, connection: Connection) -> None:
        # A process that freezes here must not stop the others for ever.
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '5min'")
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_SCHEMA_LOCK_KEY})")
        if inspect(connection).has_table(schema.head.name):
            connection.exec_driver_sql(f"LOCK TABLE {schema.head.name} IN EXCLUSIVE MODE")

    def _open(self, _dialect: Any, _record: Any, _arguments: Any, given: dict[str, Any]) -> WatchedConnection:
        start = self._parameters["application_name"].encode("ascii", "replace")[:_NAME_BYTES].decode()
        name = f"{start} {secrets.token_hex(6)}"
        connect = partial(WatchedConnection.connect, **self._parameters)
        connection = connect(**given, application_name=name)
        encoding = connection.info.parameter_status("server_encoding")
        if encoding not in ("UTF8", "SQL_ASCII"):  # which keeps the bytes of UTF-8 as they come
            if self._parameters["client_encoding"] != encoding:
                connection.close()
                self._parameters["client_encoding"] = encoding
                connection = connect(**given, application_name=name, client_encoding=encoding)
            _escape_what_does_not_fit(connection)
        watch = partial(connection.watch, name, connect, self._hurry, self._cut_sessions)
        threading.Thread(target=watch, daemon=True).start()
        connection.end_transactions(self._cut_sessions)
        return connection

    def _failure(self, error: Exception) -> UnavailableError:
        # What broke one connection has most likely broken the idle ones too.
        if isinstance(error, psycopg.OperationalError | psycopg.InternalError):
            self._engine.dispose()
        return super()._failure(error)


def _escape_what_does_not_fit(connection: WatchedConnection) -> None:
    """Keep any text in a database whose encoding, such as LATIN1, lacks most characters.

    Such a character is stored as SUB, its code point in hexadecimal, and a semicolon.
    """
    codec = connection.info.encoding

    def stored(character: str) -> bytes:
        fitting = character not in (_SUB, "\0") and character.encode(codec, errors="ignore")
        return fitting or f"{_SUB}{ord(character):x};".encode()

    class Escaping(Dumper):
        def dump(self, text: str) -> bytes:
            return text.encode() if text.isascii() and text.isprintable() else b"".join(map(stored, text))

    class Unescaping(Loader):
        def load(self, data: Buffer) -> str:
            return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), str(data, codec))

    connection.adapters.register_dumper(str, Escaping)
    for name in ("text", "varchar"):
        connection.adapters.register_loader(name, Unescaping)


def _parameters_of(url: str) -> dict[str, Any]:
    """libpq reads the URL, so all its forms work. Its own complaints would quote the password."""
    if not (scheme := _SCHEME.match(url)):
        raise InvalidInputError("the database URL must begin with postgresql://")
    address = url[scheme.end() :]
    try:
        given = conninfo_to_dict(f"postgresql://{address}")
    except psycopg.Error:
        raise InvalidInputError(_BAD_URL) from None
    # An unescaped / or @ moves part of a password into these, and a failed connection would quote them.
    host, path = str(given.get("host", "")).removeprefix("@"), address.partition("/")[2].partition("?")[0]
    if "@" in host + path or not re.fullmatch(r"[0-9,]*", str(given.get("port", ""))):
        raise InvalidInputError(_BAD_URL)
    return _DEFAULTS | given
