"""The first date of each feed entry. It stays null for those that release 1.0.0 read."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("feed_entries", sa.Column("since", sa.Double))
