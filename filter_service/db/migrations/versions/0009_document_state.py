"""An explicit state for erased documents, and a count by which processes learn of erasures."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    for table, name, kind in (
        ("counters", "erasures", sa.BigInteger),
        ("documents", "state", sa.SmallInteger),
    ):
        op.add_column(table, sa.Column(name, kind, nullable=False, server_default="0"))
    op.execute(
        "UPDATE documents SET state = CASE WHEN seq IN (SELECT document FROM expired_alerts)"
        " THEN 2 ELSE 1 END WHERE sketch IS NULL"
    )
    erased = sa.text("state <> 0")
    op.create_index(
        "documents_erased", "documents", ["seq"], sqlite_where=erased, postgresql_where=erased
    )
