"""Destinations, the outbox and notices."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

Serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _optional(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names]


def _belongs_to(name: str, parent: str) -> sa.Column[Any]:
    return sa.Column(name, Serial, sa.ForeignKey(parent, ondelete="CASCADE"), nullable=False)


def upgrade() -> None:
    op.create_table(
        "destinations",
        sa.Column("id", Serial, primary_key=True),
        sa.Column("owner", sa.BigInteger, nullable=False, index=True),
        *_required(sa.Text, "kind", "address", "schedule", "at", "weekday", "timezone"),
        *_optional(sa.JSON, "profiles"),
        *_required(sa.Boolean, "paused", "confirmed"),
        *_required(sa.LargeBinary, "secret"),
        *_optional(sa.LargeBinary, "old_secret"),
        *_required(sa.BigInteger, "cursor"),
        *_required(sa.Double, "created", "touched", "pack_after", "rest_until", "held_until"),
        *_required(sa.Integer, "failures"),
        *_optional(sa.Double, "rotated", "failing_since", "last_success"),
        *_optional(sa.Text, "holder", "last_error"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "deliveries",
        sa.Column("id", Serial, primary_key=True),
        _belongs_to("destination", "destinations.id"),
        *_required(sa.Text, "message_id", "purpose", "state"),
        *_required(sa.Integer, "attempts"),
        *_required(sa.Double, "created", "queued"),
        *_optional(sa.Double, "next_attempt", "finished"),
        *_optional(sa.Text, "cause"),
        *_required(sa.JSON, "items"),
        sa.Index("deliveries_by_destination", "destination", "id"),
        sa.Index("deliveries_by_due", "destination", "next_attempt"),
        sa.Index("deliveries_by_age", "destination", "created"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "told",
        sa.Column("destination", sa.BigInteger, primary_key=True),
        sa.Column("story", sa.BigInteger, primary_key=True),
        _belongs_to("delivery", "deliveries.id"),
        sa.Index("ix_told_delivery", "delivery"),
    )
    op.create_table(
        "notices",
        sa.Column("id", Serial, primary_key=True),
        *_required(sa.BigInteger, "owner"),
        *_required(sa.Text, "key", "subject", "text"),
        *_required(sa.Double, "created"),
        sa.Index("notices_by_key", "owner", "key", unique=True),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "invitations",
        *_required(sa.Text, "owner"),
        *_required(sa.LargeBinary, "address"),
        *_required(sa.Double, "created"),
    )
