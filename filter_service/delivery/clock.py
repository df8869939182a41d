"""Recovery from a clock that was set back, which would hold up all that waits for a stored time."""

import time
from contextlib import suppress

from sqlalchemy import exists, select

from filter_service.core import FilterService
from filter_service.db.schema import deliveries, destinations
from filter_service.delivery import stored
from filter_service.delivery.schedule import first_enqueue
from filter_service.delivery.stored import SKEW_SECONDS
from filter_service.errors import NotFoundError

c, d = deliveries.c, destinations.c


def restart_waits(service: FilterService) -> None:
    """Reschedule the destinations and deliveries that were last written at a future time."""
    now = time.time()
    future = now + SKEW_SECONDS
    queued = exists().where(c.destination == d.id, c.next_attempt > future, c.queued > future)
    with service.database.read() as connection:
        ahead = connection.scalars(select(d.id).where((d.touched > future) | queued)).all()
    for number in ahead:
        with suppress(NotFoundError), service.database.write() as connection:
            destination = stored.get(connection, number)
            stored.update(
                connection,
                number,
                touched=now,
                rest_until=0,
                pack_after=first_enqueue(destination.definition, now),
                held_until=destination.held_until and now + service.settings.delivery_lease_seconds,
                failing_since=destination.failing_since and min(destination.failing_since, now),
                last_success=destination.last_success and min(destination.last_success, now),
            )
            waiting = deliveries.update().where(c.next_attempt.is_not(None))
            retry = waiting.where(c.destination == number).values(next_attempt=now, queued=now)
            connection.execute(retry)
