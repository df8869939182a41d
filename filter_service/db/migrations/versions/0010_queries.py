"""A query's alternatives, and what it takes to say why a document raised no alert."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("counters", sa.Column("syntax", sa.Integer, nullable=False, server_default="0"))
    op.add_column("profiles", sa.Column("alternatives", sa.Text))
    op.add_column("profiles", sa.Column("timeline", sa.Text))
    op.add_column("documents", sa.Column("history", sa.Boolean))
    op.execute(
        """UPDATE profiles SET timeline = '[[' || (SELECT documents FROM counters) || ',"paused"]]'
        WHERE definition IS NOT NULL AND NOT active"""
    )
