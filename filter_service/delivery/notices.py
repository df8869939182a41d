"""Notices of lasting faults. An owner gets one for each fault, until it has been cleared."""

import time
from datetime import UTC, datetime

from sqlalchemy import Connection, select

from filter_service.core import owners
from filter_service.db.dialects import storable, upsert
from filter_service.db.schema import destinations, is_sendable, notices
from filter_service.delivery import outbox
from filter_service.model.destination import Notice

GATHER_SECONDS = 2
"""Faults often come together, as when the network is down. Those go out as one message."""

c = notices.c


def raise_notice(
    connection: Connection,
    owner: str,
    key: str,
    subject: str,
    text: str,
    *,
    except_to: int | None = None,
) -> None:
    """Notify the owner by e-mail and chat, unless a notice with this key is still active."""
    owner_id = owners.ensure(connection, owner)
    insert = upsert(connection, notices).values(
        owner=owner_id,
        key=key,
        subject=storable(subject[:200]),
        text=storable(text[:2000]),
        created=time.time(),
    )
    number = connection.scalar(insert.on_conflict_do_nothing().returning(c.id))
    if number is None:
        return
    d = destinations.c
    recipients = select(d.id).where(d.owner == owner_id, is_sendable, d.confirmed)
    for recipient in connection.scalars(recipients.where(d.kind != "webhook")).all():
        if recipient != except_to:
            outbox.queue_notice(connection, recipient, number, GATHER_SECONDS)


def clear_notice(connection: Connection, owner: str, key: str) -> None:
    """Delete a notice whose fault is over. A message about it that still waits is cancelled."""
    connection.execute(notices.delete().where(c.owner == owners.id_of(owner), c.key == key))


def active(connection: Connection, owner: str) -> dict[int, Notice]:
    query = select(c.id, c.subject, c.text, c.created).where(c.owner == owners.id_of(owner))
    return {
        number: Notice(subject, text, datetime.fromtimestamp(created, UTC))
        for number, subject, text, created in connection.execute(query.order_by(c.id))
    }
