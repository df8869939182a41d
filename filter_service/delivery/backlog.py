"""What waits for a destination, in the outbox and behind its cursor, and when it is next tried."""

import time
from datetime import datetime

from sqlalchemy import Connection

from filter_service.db.schema import moment
from filter_service.delivery import outbox, stored
from filter_service.delivery.stored import StoredDestination
from filter_service.model.destination import MOST_COUNTED


def summary(connection: Connection, destination: StoredDestination) -> tuple[int, datetime | None]:
    """Return how many alerts wait, and the time of the next attempt."""
    queued, earliest = outbox.waiting(connection, destination.id)
    times = [] if earliest is None else [earliest]
    if unqueued := count_unqueued(connection, destination):
        times.append(destination.pack_after)
    return min(queued + unqueued, MOST_COUNTED), attempt_time(destination, min(times, default=None))


def count_unqueued(connection: Connection, destination: StoredDestination) -> int:
    if destination.definition.kind == "atom" or not destination.confirmed:
        return 0
    return len(stored.pending_alerts(connection, destination, MOST_COUNTED))


def attempt_time(destination: StoredDestination, due: float | None) -> datetime | None:
    """When something that is due at this time can go: not in a pause, a back-off or the past."""
    if due is None or destination.status == "paused":
        return None
    return moment(max(due, destination.rest_until, time.time()))
