"""Waits are times of day, so a clock that is set back would hold delivery up for as long."""

import time
from contextlib import suppress

from filter_service.delivery.schedule import first_packing
from filter_service.errors import NotFoundError
from filter_service.service import FilterService
from filter_service.store import destinations, outbox
from filter_service.store.destinations import SKEW_SECONDS


def restart_waits(service: FilterService) -> None:
    """Whatever was put off at a time that now lies in the future is scheduled afresh."""
    now = time.time()
    with service.database.read() as connection:
        ahead = outbox.touched_after(connection, now + SKEW_SECONDS)
    for number in ahead:
        with suppress(NotFoundError), service.database.write() as connection:
            destinations.lock(connection, number)
            stored = destinations.get(connection, number)
            destinations.update(
                connection,
                number,
                touched=now,
                rest_until=0,
                pack_after=first_packing(stored.definition, now),
                held_until=stored.held_until and now + service.settings.delivery_lease_seconds,
                failing_since=stored.failing_since and min(stored.failing_since, now),
                last_success=stored.last_success and min(stored.last_success, now),
            )
            outbox.queue_again(connection, number)
