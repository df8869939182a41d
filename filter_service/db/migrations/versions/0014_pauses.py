"""The alerts that each destination's pauses have left out."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("destinations", skipped := sa.Column("skipped", sa.JSON(none_as_null=True)))
    table = sa.table("destinations", sa.column("id"), sa.column("skipped", skipped.type))
    paused = "SELECT id, cursor FROM destinations WHERE paused AND kind IN ('email', 'chat')"
    for number, cursor in op.get_bind().execute(sa.text(paused)).all():
        op.execute(table.update().where(table.c.id == number).values(skipped=[[cursor, None]]))
