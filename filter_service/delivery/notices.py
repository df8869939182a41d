"""Telling an owner that something stays broken: once, until it has worked again."""

import time
from datetime import UTC, datetime

import sqlalchemy as sa

from filter_service.core import owners
from filter_service.db.dialects import storable, upsert
from filter_service.db.schema import destinations, is_sendable, notices
from filter_service.delivery import outbox
from filter_service.model.destination import Notice

GATHER_SECONDS = 2
"""Faults often come together, as when the network is down. Those go out as one message."""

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
    readers = sa.select(d.id).where(d.owner == owners.id_of(owner), is_sendable, d.confirmed)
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
