"""Pausing. A webhook catches up afterwards. E-mail and chat skip what arrives meanwhile."""

import time
from dataclasses import replace

from sqlalchemy import Connection

from filter_service.db.counters import read_counters
from filter_service.delivery import outbox, stored
from filter_service.delivery.attempts import forget_failures
from filter_service.delivery.enqueue import ALERTS_A_MESSAGE
from filter_service.delivery.schedule import first_enqueue
from filter_service.delivery.stored import StoredDestination

MAX_PAUSES = 100
"""With more between two digests, the alerts of the earliest are sent after all."""


def pause(connection: Connection, destination: StoredDestination) -> None:
    """What already waits goes on waiting."""
    skipped = destination.skipped
    if destination.definition.for_people:
        skipped = [*skipped, (read_counters(connection).alerts, None)][-MAX_PAUSES:]
    stored.update(connection, destination.id, paused=True, skipped=skipped)


def unsubscribe(connection: Connection, destination: StoredDestination) -> None:
    """Drop what waits as well. Nothing more is sent until the address is confirmed again."""
    skipped = [(destination.cursor, None)]
    stored.update(connection, destination.id, paused=True, confirmed=False, skipped=skipped)
    outbox.end_waiting(connection, destination.id, "cancelled", "the reader unsubscribed")


def resume(connection: Connection, destination: StoredDestination) -> None:
    """End the pause, and put the alerts that it skipped into the log."""
    skipped = [(after, last) for after, last in destination.skipped if last is not None]
    for after in (after for after, last in destination.skipped if last is None):
        meanwhile = replace(destination, cursor=after, skipped=[])
        if ids := stored.pending_alerts(connection, meanwhile, ALERTS_A_MESSAGE).id.tolist():
            more = ", as were the later ones" if len(ids) == ALERTS_A_MESSAGE else ""
            outbox.log_skipped(connection, destination.id, ids, f"skipped during a pause{more}")
            skipped.append((after, read_counters(connection).alerts))
    pack_after = first_enqueue(destination.definition, time.time())
    stored.update(connection, destination.id, paused=False, skipped=skipped, pack_after=pack_after)
    forget_failures(connection, destination)
