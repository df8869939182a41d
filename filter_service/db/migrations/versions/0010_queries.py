"""A query's alternatives, a profile's past, and how each document arrived."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("counters", sa.Column("syntax", sa.Integer, nullable=False, server_default="0"))
    op.add_column("profiles", sa.Column("alternatives", sa.Text))
    op.add_column("profiles", sa.Column("timeline", sa.Text))
    op.add_column("profiles", sa.Column("former_name", sa.Text))
    op.add_column("documents", sa.Column("arrival", sa.SmallInteger))
    op.execute(
        """UPDATE profiles SET timeline = '[[' || (SELECT documents FROM counters) || ',"paused"]]'
        WHERE definition IS NOT NULL AND NOT active"""
    )
