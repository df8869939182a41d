"""Telling an owner that something stays broken: once, until it has worked again."""

import time
from datetime import UTC, datetime

import sqlalchemy as sa

from filter_service.model.destination import Notice
from filter_service.store import outbox, owners
from filter_service.store.destinations import destinations, sendable
from filter_service.store.schema import Serial, metadata
from filter_service.store.sql import storable, upsert

GATHER_SECONDS = 2
"""Faults often come together, as when the network is down. Those go out as one message."""

notices = sa.Table(
    "notices",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("owner", sa.BigInteger, nullable=False),
    sa.Column("key", sa.Text, nullable=False),
    sa.Column("subject", sa.Text, nullable=False),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("created", sa.Double, nullable=False),
    sa.Index("notices_by_key", "owner", "key", unique=True),
    sqlite_autoincrement=True,
)
c = notices.c


def raise_notice(
    connection: sa.Connection,
    owner: str,
    key: str,
    subject: str,
    text: str,
    *,
    except_to: int | None = None,
) -> None:
    """Tell the owner by e-mail and chat, unless the notice with this short key still stands."""
    insert = upsert(connection, notices).values(
        owner=owners.id_of(owner),
        key=key,
        subject=storable(subject[:200]),
        text=storable(text[:2000]),
        created=time.time(),
    )
    number = connection.scalar(insert.on_conflict_do_nothing().returning(c.id))
    if number is None:
        return
    d = destinations.c
    readers = sa.select(d.id).where(d.owner == owners.id_of(owner), sendable, d.confirmed)
    for reader in connection.scalars(readers.where(d.kind != "webhook")).all():
        if reader != except_to:
            outbox.queue_notice(connection, reader, number, GATHER_SECONDS)


def clear_notice(connection: sa.Connection, owner: str, key: str) -> None:
    """The fault is over. A message about it that has not gone out yet never will."""
    connection.execute(notices.delete().where(c.owner == owners.id_of(owner), c.key == key))


def standing(connection: sa.Connection, owner: str) -> dict[int, Notice]:
    query = sa.select(c.id, c.subject, c.text, c.created).where(c.owner == owners.id_of(owner))
    return {
        number: Notice(subject, text, datetime.fromtimestamp(created, UTC))
        for number, subject, text, created in connection.execute(query.order_by(c.id))
    }
