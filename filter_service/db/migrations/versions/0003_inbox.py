"""What has been read, and the index that finds a story's copies."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.create_table(
        "read_marks",
        sa.Column("owner", serial, primary_key=True, autoincrement=False),
        sa.Column("alert", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "read_stories",
        sa.Column("owner", sa.BigInteger, primary_key=True),
        sa.Column("story", sa.BigInteger, primary_key=True),
        sa.Column("profile", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("read_stories_by_profile", "read_stories", ["profile"])
    copy = sa.text("story <> seq AND alerts > 0")
    op.create_index(
        "documents_by_copied_story",
        "documents",
        ["story"],
        sqlite_where=copy,
        postgresql_where=copy,
    )
