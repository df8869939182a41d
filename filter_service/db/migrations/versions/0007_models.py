"""Where a rebuild keeps its work until it is complete."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "rebuilt",
        sa.Column("seq", sa.BigInteger, primary_key=True),
        sa.Column("analysis", sa.BigInteger, primary_key=True),
        sa.Column("terms", sa.LargeBinary, nullable=False),
    )
