"""Columns of numbers into PostgreSQL by binary COPY, with no Python object for a row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Table

_HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
_TRAILER = b"\xff\xff"
_FORMS = {"BIGINT": ">i8", "INTEGER": ">i4", "DOUBLE PRECISION": ">f8"}


def append_columns(connection: Connection, table: Table, columns: Sequence[NDArray[Any]]) -> None:
    """In the order of the table's columns. Where one may be null, nan or the integer 0 is null."""
    # A row is its number of fields, then for each a length and a value, or -1 and nothing.
    count = len(columns[0])
    parts = [np.full(count, len(columns), ">i2")]
    present = [np.ones(count, np.bool_)]
    for column, values in zip(table.columns, columns, strict=True):
        form = np.dtype(_FORMS[column.type.compile(connection.dialect)])
        given = present[0]
        if column.nullable:
            given = ~np.isnan(values) if form.kind == "f" else values != 0
        parts += [np.where(given, form.itemsize, -1).astype(">i4"), values.astype(form)]
        present += [present[0], given]
    rows = np.hstack([part[:, None].view(np.uint8) for part in parts])
    kept = np.repeat(np.column_stack(present), [part.itemsize for part in parts], axis=1)

    names = ", ".join(f'"{column.name}"' for column in table.columns)
    cursor: Any = connection.connection.cursor()
    with cursor, cursor.copy(f"COPY {table.name} ({names}) FROM STDIN (FORMAT BINARY)") as copy:
        copy.write(b"".join([_HEADER, rows[kept].tobytes(), _TRAILER]))
