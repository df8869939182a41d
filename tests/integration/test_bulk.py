from contextlib import closing

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import select

from filter_service.db.database import Database
from filter_service.db.dialects import append_columns
from filter_service.db.migrations import migrate
from filter_service.db.schema import alerts

NUMBERS = st.integers(0, 2**63 - 1)
SCORES = st.floats(allow_nan=False)
ROWS = st.tuples(*[NUMBERS] * 4, SCORES, st.none() | SCORES, st.none() | NUMBERS.filter(bool))


def test_rows_come_back_as_they_went(postgres_url):
    @given(st.lists(ROWS, max_size=8, unique_by=lambda row: row[0]))
    def check(rows):
        columns = [np.array([row[n] for row in rows], np.int64) for n in range(4)]
        columns += [np.array([row[n] for row in rows], np.float64) for n in (4, 5)]
        columns.append(np.array([row[6] or 0 for row in rows], np.int64))
        with database.read() as connection:  # which is never committed
            append_columns(connection, alerts, dict(zip(alerts.c.keys(), columns, strict=True)))
            assert connection.execute(select(alerts).order_by("id")).all() == sorted(rows)

    with closing(Database(postgres_url)) as database:
        migrate(database)
        check()
