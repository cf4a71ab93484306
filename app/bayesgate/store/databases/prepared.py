"""Statements that run for every report: compiled by SQLAlchemy once, then handed straight to the driver.

SQLAlchemy's own work for each execution costs several times what SQLite takes for such a statement.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from sqlalchemy import Connection, Delete, Dialect, Insert, Select, Update
from sqlalchemy.engine.interfaces import DBAPICursor
from sqlalchemy.sql.compiler import SQLCompiler

_Convert = Callable[[Any], Any]


class _Compiled:
    def __init__(self, statement: Any, dialect: Dialect) -> None:
        compiled: SQLCompiler = statement.compile(dialect=dialect)
        expanded = compiled.construct_expanded_state(compiled.params)
        self.text = expanded.statement
        self.opens_transaction = dialect.name != "sqlite" or not isinstance(statement, Select)
        self.constants = {name: value for name, value in expanded.parameters.items() if value is not None}
        self.on_the_way_in = {
            name: convert
            for name, bind in compiled.binds.items()
            if name in expanded.parameters
            and (convert := bind.type.dialect_impl(dialect).bind_processor(dialect))
        }
        self.on_the_way_out: list[tuple[int, _Convert]] | None = None

    def parameters(self, values: Mapping[str, Any]) -> dict[str, Any]:
        parameters = {**self.constants, **values}
        for name, convert in self.on_the_way_in.items():
            parameters[name] = convert(parameters[name])
        return parameters


class Prepared:
    """`Prepared(select(...).where(column == bindparam("name"))).rows(db, name=value)`.

    A list for `in_` must be a constant of the statement.
    """

    def __init__(self, statement: "Select[Any] | Insert | Update | Delete") -> None:
        self._statement = statement
        self._by_dialect: dict[str, _Compiled] = {}

    def rows(self, db: Connection, /, **values: Any) -> list[Any]:
        """Each row as a sequence of its columns."""
        compiled = self._compiled(db)
        cursor = driver_cursor(db) if compiled.opens_transaction else db.connection.cursor()
        cursor.execute(compiled.text, compiled.parameters(values))
        rows = list(cursor.fetchall())
        if compiled.on_the_way_out is None:
            compiled.on_the_way_out = self._result_conversions(db.dialect, cursor)
        if compiled.on_the_way_out:
            rows = [list(row) for row in rows]
            for place, convert in compiled.on_the_way_out:
                for row in rows:
                    row[place] = convert(row[place])
        return rows

    def scalar(self, db: Connection, /, **values: Any) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(db, **values)
        return rows[0][0] if rows else None

    def write(self, db: Connection, rows: Iterable[Mapping[str, Any]]) -> None:
        """Run it once for each of `rows`. An insert needs a value for every column."""
        compiled, cursor = self._compiled(db), driver_cursor(db)
        parameters = [compiled.parameters(row) for row in rows]
        if len(parameters) == 1:  # psycopg sets up a pipeline for many, which costs more than one row does
            cursor.execute(compiled.text, parameters[0])
        else:
            cursor.executemany(compiled.text, parameters)

    def _compiled(self, db: Connection) -> _Compiled:
        name = db.dialect.name
        if name not in self._by_dialect:
            self._by_dialect[name] = _Compiled(self._statement, db.dialect)
        return self._by_dialect[name]

    def _result_conversions(self, dialect: Dialect, cursor: DBAPICursor) -> list[tuple[int, _Convert]]:
        columns = zip(self._statement.exported_columns, cursor.description, strict=True)
        return [
            (place, convert)
            for place, (column, described) in enumerate(columns)
            if (convert := column.type.dialect_impl(dialect).result_processor(dialect, described[1]))
        ]


def driver_cursor(db: Connection) -> DBAPICursor:
    """SQLAlchemy must know of the transaction, or its `commit` would do nothing."""
    if not db.in_transaction():
        db.begin()
    return db.connection.cursor()
