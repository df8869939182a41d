"""The few statements that SQLite and PostgreSQL spell differently."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from sqlalchemy import (
    ARRAY,
    ColumnElement,
    Connection,
    Row,
    Select,
    Table,
    any_,
    func,
    literal,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite

AnyRow = Row[*tuple[Any, ...]]
AnySelect = Select[*tuple[Any, ...]]

_COPY_HEADER, _COPY_TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
_COPY_TYPES = {"BIGINT": ">i8", "INTEGER": ">i4", "DOUBLE PRECISION": ">f8"}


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


def put(connection: Connection, table: Table, **row: object) -> None:
    """Insert a row, or update the one that has its primary key."""
    values = {name: value for name, value in row.items() if not table.c[name].primary_key}
    insert = upsert(connection, table).values(row)
    connection.execute(insert.on_conflict_do_update(index_elements=table.primary_key, set_=values))


def append(connection: Connection, table: Table, rows: Iterable[Sequence[object]]) -> None:
    """Insert tuples in the order of the table's columns, straight through the driver."""
    if connection.dialect.name == "sqlite":
        _insert(connection, table, ["?"] * len(table.columns), list(chain.from_iterable(rows)))
        return
    with _copying(connection, table) as copy:
        kinds = (column.type.compile(connection.dialect) for column in table.columns)
        copy.set_types([kind.partition(" COLLATE")[0].lower() for kind in kinds])
        for row in rows:
            copy.write_row(row)


def append_columns(connection: Connection, table: Table, named: Mapping[str, NDArray[Any]]) -> None:
    """As `append`, from arrays of numbers. In a nullable column, nan or an integer 0 is null."""
    columns = [named[column.name] for column in table.columns]
    if connection.dialect.name != "sqlite":
        _copy_columns(connection, table, columns)
        return
    marks = []
    values: list[object] = [None] * (len(columns) * len(columns[0]))
    for place, (column, array) in enumerate(zip(table.columns, columns, strict=True)):
        values[place :: len(columns)] = array.tolist()
        # SQLite itself stores nan as null.
        marks.append("nullif(?, 0)" if column.nullable and array.dtype.kind != "f" else "?")
    _insert(connection, table, marks, values)


def _copy_columns(connection: Connection, table: Table, columns: Sequence[NDArray[Any]]) -> None:
    """PostgreSQL's binary COPY, with no Python object for a row."""
    # A row is its number of fields, then for each a length and a value, or -1 and nothing.
    count = len(columns[0])
    parts = [np.full(count, len(columns), ">i2")]
    present = [np.ones(count, np.bool_)]
    for column, values in zip(table.columns, columns, strict=True):
        form = np.dtype(_COPY_TYPES[column.type.compile(connection.dialect)])
        given = present[0]
        if column.nullable:
            given = ~np.isnan(values) if form.kind == "f" else values != 0
        parts += [np.where(given, form.itemsize, -1).astype(">i4"), values.astype(form)]
        present += [present[0], given]
    rows = np.hstack([part[:, None].view(np.uint8) for part in parts])
    kept = np.repeat(np.column_stack(present), [part.itemsize for part in parts], axis=1)
    with _copying(connection, table) as copy:
        copy.write(b"".join([_COPY_HEADER, rows[kept].tobytes(), _COPY_TRAILER]))


@contextmanager
def _copying(connection: Connection, table: Table) -> Iterator[Any]:
    cursor: Any = connection.connection.cursor()
    with cursor, cursor.copy(f"COPY {_with_columns(table)} FROM STDIN (FORMAT BINARY)") as copy:
        yield copy


def _insert(connection: Connection, table: Table, marks: list[str], values: list[object]) -> None:
    """Insert many rows a statement, since the driver waits for the GIL after each statement."""
    done = 0
    with closing(connection.connection.cursor()) as cursor:
        for rows in (256, 16, 1):
            size = rows * len(marks)
            groups = [values[at : at + size] for at in range(done, len(values) - size + 1, size)]
            if groups:
                listed = ", ".join([f"({', '.join(marks)})"] * rows)
                # OR FAIL needs no journal of the statement; an error undoes the transaction.
                cursor.executemany(
                    f"INSERT OR FAIL INTO {_with_columns(table)} VALUES {listed}", groups
                )
                done += size * len(groups)


def _with_columns(table: Table) -> str:
    names = ", ".join(f'"{column.name}"' for column in table.columns)
    return f"{table.name} ({names})"


def tuples(connection: Connection, query: AnySelect) -> list[tuple[Any, ...]]:
    """Fetch plain tuples, at half the cost of SQLAlchemy's rows. SQLite's booleans are 0 and 1."""
    with connection.execute(query) as result:
        return list(result.cursor.fetchall())


def storable(text: str) -> str:
    """Replace NUL and lone surrogates, which no stored name has and a driver would refuse."""
    return text.replace("\0", "\ud800").encode(errors="surrogatepass").decode(errors="replace")
