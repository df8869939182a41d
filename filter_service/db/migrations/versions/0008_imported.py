"""Which alerts came from an import."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table("imported", sa.Column("document", sa.BigInteger, primary_key=True))
