"""Whether an e-mail destination may be sent a link that signs in as its owner."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    column = sa.Column("sign_in", sa.Boolean, nullable=False, server_default=sa.false())
    op.add_column("destinations", column)
