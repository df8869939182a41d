"""Waits are times of day, so a clock that is set back would hold delivery up for as long."""

import time
from contextlib import suppress

from filter_service.core import FilterService
from filter_service.delivery import outbox, stored
from filter_service.delivery.schedule import first_enqueue
from filter_service.delivery.stored import SKEW_SECONDS
from filter_service.errors import NotFoundError


def restart_waits(service: FilterService) -> None:
    """Whatever was put off at a time that now lies in the future is scheduled afresh."""
    now = time.time()
    with service.database.read() as connection:
        ahead = outbox.touched_after(connection, now + SKEW_SECONDS)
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
            outbox.queue_again(connection, number)
