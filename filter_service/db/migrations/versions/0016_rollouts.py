"""Epochs that profiles move to in steps, and the learned rows of costly profiles."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.add_column("epochs", sa.Column("rollout", sa.LargeBinary))
    arrays = "rocchio", "cuts", "bonuses", "lengths", "dense", "terms", "weights", "earning"
    serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.create_table(
        "learned_profiles",
        sa.Column("profile", serial, primary_key=True, autoincrement=False),
        sa.Column("epoch", sa.BigInteger, nullable=False, index=True),
        sa.Column("learner", sa.BigInteger, nullable=False),
        *(sa.Column(name, sa.LargeBinary, nullable=False) for name in arrays),
    )
