"""An index of the profiles with more than a query, so that a new epoch need not read them all."""

import sqlalchemy as sa
from alembic import op

revision = "0028"
down_revision = "0027"


def upgrade() -> None:
    chosen = sa.text("(pseudo_feedback OR examples IS NOT NULL OR alternatives IS NOT NULL)")
    op.create_index(
        "profiles_with_extras", "profiles", ["number"], sqlite_where=chosen, postgresql_where=chosen
    )
