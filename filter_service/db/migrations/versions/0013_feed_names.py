"""The names that a feed has had."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.add_column("feeds", sa.Column("former_names", sa.JSON(none_as_null=True)))
