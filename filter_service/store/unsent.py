"""How far every follower of the alerts has come."""

from sqlalchemy import Connection, func, select

from filter_service.store.destinations import destinations, sendable
from filter_service.store.outbox import deliveries
from filter_service.store.relay import kafka_relays
from filter_service.store.schema import alerts


def all_sent_to(connection: Connection, last: int) -> int:
    """The last alert before the first that Kafka or a working destination still waits for."""
    to, queued = destinations.c, deliveries.c
    unpacked = select(func.min(alerts.c.id)).where(
        alerts.c.owner == to.owner, alerts.c.id > to.cursor
    )
    firsts = connection.scalars(select(unpacked.scalar_subquery()).where(sendable, to.confirmed))
    pending = connection.scalars(
        select(queued["items"]).where(queued.next_attempt.is_not(None), queued.purpose != "notice")
    )
    waiting = [*filter(None, firsts), *(alert for ids in pending for alert in ids)]
    relayed = connection.scalar(select(func.max(kafka_relays.c.sent)))
    return min([last if relayed is None else relayed, *(alert - 1 for alert in waiting)])
