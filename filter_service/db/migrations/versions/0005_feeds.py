"""Feeds and the entries that they have shown."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "feeds",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("url", sa.Text, nullable=False, unique=True),
        sa.Column("first_url", sa.Text, nullable=False, index=True),
        sa.Column("name", sa.Text),
        sa.Column("full_text", sa.Boolean, nullable=False),
        sa.Column("added", sa.Double, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("due", sa.Double),
        sa.Column("scheduled", sa.Double, nullable=False),
        sa.Column("etag", sa.Text),
        sa.Column("modified", sa.Text),
        sa.Column("entries", sa.BigInteger, nullable=False),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.Column("last_error", sa.Text),
        sa.Column("last_success", sa.Double),
        sa.Column("last_entry", sa.Double),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "feed_entries",
        sa.Column("feed", sa.BigInteger, primary_key=True),
        sa.Column("document_id", sa.Text, primary_key=True),
        *(sa.Column(mark, sa.BigInteger) for mark in ("guid", "link", "title", "body")),
        sa.Column("published", sa.Double),
        sa.Column("history", sa.Boolean, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
