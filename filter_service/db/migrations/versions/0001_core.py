"""Profiles, documents, alerts, votes and statistics."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")
Name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    numbers = ("documents", "alerts", "profiles", "changes", "epoch", "checkpoint")
    counters = op.create_table(
        "counters",
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in numbers),
        sa.Column("scoring", sa.Text),
    )
    op.bulk_insert(counters, [dict.fromkeys(numbers, 0)])

    owners = op.create_table(
        "owners",
        sa.Column("id", Serial, primary_key=True),
        sa.Column("name", Name, nullable=False, unique=True),
        sqlite_autoincrement=True,
    )
    op.bulk_insert(owners, [{"name": "admin"}])

    op.create_table(
        "profiles",
        sa.Column("number", Serial, primary_key=True, autoincrement=False),
        sa.Column("owner", sa.BigInteger, nullable=False),
        sa.Column("name", Name),
        sa.Column("change", sa.BigInteger, nullable=False),
        sa.Column("active", sa.Boolean, nullable=False),
        sa.Column("voted", sa.Boolean, nullable=False),
        sa.Column("since", sa.BigInteger, nullable=False),
        sa.Column("threshold", sa.Double),
        sa.Column("sensitivity", sa.Double, nullable=False),
        sa.Column("pseudo_feedback", sa.Boolean, nullable=False),
        sa.Column("metadata", sa.Text),
        sa.Column("query", sa.LargeBinary),
        sa.Column("rule", sa.LargeBinary),
        sa.Column("examples", sa.LargeBinary),
        sa.Column("definition", sa.Text),
    )
    op.create_index("profiles_by_name", "profiles", ["owner", "name"], unique=True)
    op.create_index("profiles_by_change", "profiles", ["change"])

    op.create_table(
        "documents",
        sa.Column("seq", Serial, primary_key=True, autoincrement=False),
        sa.Column("key", sa.BigInteger, nullable=False),
        sa.Column("content", sa.BigInteger, nullable=False),
        sa.Column("origin", sa.BigInteger, nullable=False),
        sa.Column("story", sa.BigInteger, nullable=False),
        sa.Column("first_alert", sa.BigInteger, nullable=False),
        sa.Column("alerts", sa.Integer, nullable=False),
        sa.Column("fresh_alerts", sa.Integer, nullable=False),
        sa.Column("created", sa.Double, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("sketch", sa.LargeBinary),
        sa.Column("title", sa.Text),
        sa.Column("url", sa.Text),
        sa.Column("source", sa.Text),
        sa.Column("published", sa.Text),
        sa.Column("terms", sa.LargeBinary),
        sa.Column("body", sa.LargeBinary),
    )
    op.create_index("documents_by_key", "documents", ["key"])
    retells = sa.text("story <> seq AND fresh_alerts > 0")
    op.create_index(
        "documents_by_story", "documents", ["story"], sqlite_where=retells, postgresql_where=retells
    )

    op.create_table(
        "alerts",
        sa.Column("id", Serial, primary_key=True, autoincrement=False),
        sa.Column("owner", sa.BigInteger, nullable=False),
        sa.Column("profile", sa.BigInteger, nullable=False),
        sa.Column("document", sa.BigInteger, nullable=False),
        sa.Column("score", sa.Double, nullable=False),
        sa.Column("confidence", sa.Double),
        sa.Column("duplicate_of", sa.BigInteger),
    )
    op.create_index("alerts_by_owner", "alerts", ["owner", "id"])
    op.create_index("alerts_by_profile", "alerts", [sa.text("(id >> 16)"), "profile", "id"])

    op.create_table(
        "votes",
        sa.Column("profile", sa.BigInteger, primary_key=True),
        sa.Column("origin", sa.BigInteger, primary_key=True),
        sa.Column("document", sa.BigInteger, nullable=False),
        sa.Column("relevant", sa.Boolean, nullable=False),
        sa.Column("created", sa.Double, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("votes_by_origin", "votes", ["origin"])

    op.create_table(
        "epochs",
        sa.Column("number", Serial, primary_key=True, autoincrement=False),
        sa.Column("sample", sa.LargeBinary, nullable=False),
        sa.Column("statistics", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "checkpoints",
        sa.Column("seq", Serial, primary_key=True, autoincrement=False),
        sa.Column("statistics", sa.LargeBinary, nullable=False),
    )
