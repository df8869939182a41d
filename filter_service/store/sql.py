"""The few statements that SQLite and PostgreSQL spell differently."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from sqlalchemy import ARRAY, ColumnElement, Connection, Select, Table, any_, func, literal, select
from sqlalchemy.dialects import postgresql, sqlite

_NULL = np.array(None)


def among(
    connection: Connection, column: ColumnElement[Any], values: Iterable[int] | Iterable[str]
) -> ColumnElement[bool]:
    """`column IN values` as one parameter, so any number of values fits."""
    if connection.dialect.name == "sqlite":
        listed = func.json_each(orjson.dumps(list(values)).decode()).table_valued("value")
        return column.in_(select(listed.c.value))
    kind = column.type.as_generic()
    return column == any_(literal(list(values), ARRAY(kind)))


def upsert(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that offers `on_conflict_do_update` and `on_conflict_do_nothing`."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def append(connection: Connection, table: Table, rows: Iterable[Sequence[object]]) -> None:
    """Insert tuples in the order of the table's columns, straight through the driver."""
    columns = ", ".join(f'"{column.name}"' for column in table.columns)
    cursor: Any = connection.connection.cursor()
    if connection.dialect.name == "sqlite":
        marks = ", ".join("?" * len(table.columns))
        cursor.executemany(f"INSERT INTO {table.name} ({columns}) VALUES ({marks})", rows)
    else:
        with cursor.copy(f"COPY {table.name} ({columns}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
    cursor.close()


def append_columns(connection: Connection, table: Table, columns: Sequence[NDArray[Any]]) -> None:
    """As `append`, from arrays of numbers. Where a column allows it, nan or a whole 0 is null."""
    values = []
    for column, array in zip(table.columns, columns, strict=True):
        if column.nullable:
            array = np.where(
                np.isnan(array) if array.dtype.kind == "f" else array == 0, _NULL, array
            )
        values.append(array.tolist())
    append(connection, table, zip(*values, strict=True))


def tuples(connection: Connection, query: Select[*tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    """All rows as the driver gives them, at half the price. SQLite's booleans are 0 and 1."""
    with connection.execute(query) as result:
        return list(result.cursor.fetchall())


def storable(text: str) -> str:
    """Text to look up. NUL and lone surrogates, which no stored name has, would upset a driver."""
    return text.replace("\0", "\ud800").encode(errors="surrogatepass").decode(errors="replace")
