"""Alerts move from a row each into blocks, with postings by profile and owner.

Kafka's relay gets a cursor for each shard.
"""

import logging
from itertools import accumulate, groupby

import numpy as np
import sqlalchemy as sa
from alembic import op

from filter_service.db.alert_log import Records, mark_leads
from filter_service.db.alert_log.writing import store
from filter_service.db.dialects import AnySelect, tuples
from filter_service.db.schema import Serial

revision = "0015"
down_revision = "0014"

STEP = 100_000
NOTICEABLE = 1_000_000

_COLUMNS = {
    "id": "a.id",
    "owner": "a.owner",
    "profile": "a.profile",
    "document": "a.document",
    "story": "d.story",
    "duplicate_of": "coalesce(a.duplicate_of, 0)",
    "score": "a.score",
    "confidence": "a.confidence",
    "created": "d.created",
    "imported": "i.document IS NOT NULL",
    "withdrawn": "d.state <> 0",
}
_ROWS: AnySelect = sa.select(*map(sa.literal_column, _COLUMNS.values())).select_from(
    sa.text(
        f"(SELECT * FROM alerts WHERE id > :last ORDER BY id LIMIT {STEP}) a"
        " LEFT JOIN documents d ON d.seq = a.document LEFT JOIN imported i ON i.document = d.seq"
    )
)


def upgrade() -> None:
    op.add_column(
        "owners", sa.Column("last_alert", sa.BigInteger, nullable=False, server_default="0")
    )
    op.add_column("kafka_relays", sa.Column("shards", sa.JSON))
    op.create_table(
        "alert_blocks",
        sa.Column("number", Serial, primary_key=True, autoincrement=False),
        sa.Column("header", sa.LargeBinary, nullable=False),
        sa.Column("planes", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "alert_postings",
        sa.Column("row", Serial, primary_key=True, autoincrement=False),
        sa.Column("postings", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "late_alerts",
        sa.Column("document", sa.BigInteger, primary_key=True),
        sa.Column("alert", sa.BigInteger, primary_key=True),
        sqlite_with_rowid=False,
    )
    _pack(op.get_bind())
    op.drop_table("alerts")
    op.drop_table("imported")
    _mark_leads(op.get_bind())


def _pack(connection: sa.Connection) -> None:
    last, end = 0, connection.execute(sa.text("SELECT alerts FROM counters")).scalar_one()
    if end >= NOTICEABLE:
        logging.getLogger(__name__).warning("Packing the stored alerts for this release, once.")
    while rows := sorted(tuples(connection, _ROWS.params(last=last))):
        columns = dict(zip(_COLUMNS, np.array(rows, np.float64).T, strict=True))
        store(connection, last, rows[-1][0], Records.of(len(rows), **columns))
        last = rows[-1][0]
    store(connection, last, end, Records.of())  # the latest may have been erased
    connection.execute(sa.text("UPDATE counters SET alerts = :end"), {"end": end})


def _mark_leads(connection: sa.Connection) -> None:
    query = "SELECT story, sum(alerts) FROM documents WHERE alerts > 0 AND state = 0 GROUP BY story"
    stories = connection.execute(sa.text(f"{query} ORDER BY story")).all()
    steps = (total // STEP for total in accumulate(count for _, count in stories))
    for _, group in groupby(zip(steps, stories, strict=True), key=lambda pair: pair[0]):
        mark_leads(connection, [story for _, (story, _) in group])
