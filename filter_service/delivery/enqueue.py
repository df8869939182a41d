"""Moves a destination's cursor along the alerts, and puts what it passes into the outbox."""

import time

from sqlalchemy import Connection

from filter_service.db.counters import read_counters
from filter_service.db.database import Database
from filter_service.delivery import outbox, pending, stored
from filter_service.delivery.schedule import burst_end, next_digest
from filter_service.delivery.stored import SKEW_SECONDS, StoredDestination
from filter_service.settings import Settings

WEBHOOKS_AHEAD = 1000
"""The outbox takes this many at a time. A longer backlog waits behind the cursor, at no cost."""

ALERTS_A_MESSAGE = 5000
RECENT_SECONDS = 1800


def enqueue(database: Database, settings: Settings, number: int) -> None:
    """The cursor moves in the commit that fills the outbox, so each alert enters it once."""
    with database.read() as connection:
        seen = stored.get(connection, number)
        if not seen.confirmed or seen.pack_after > time.time():
            return
        if seen.definition.for_people:
            contents, cursor, pack_after = _summaries(connection, settings, seen)
        elif outbox.due(connection, number, 1):
            return
        else:
            contents, cursor, pack_after = _one_by_one(connection, seen)
    if (cursor, pack_after) == (seen.cursor, seen.pack_after):
        return
    with database.write() as connection:
        if stored.get(connection, number) == seen:  # else its owner just changed it
            outbox.queue(connection, number, "alerts", contents)
            stored.update(connection, number, cursor=cursor, pack_after=pack_after)


def _one_by_one(
    connection: Connection, destination: StoredDestination
) -> tuple[list[list[int]], int, float]:
    ids = [number for number, _ in pending.oldest(connection, destination, WEBHOOKS_AHEAD)]
    cursor = ids[-1] if len(ids) == WEBHOOKS_AHEAD else read_counters(connection).alerts
    return [[number] for number in ids], cursor, 0


def _summaries(
    connection: Connection, settings: Settings, destination: StoredDestination
) -> tuple[list[list[int]], int, float]:
    waiting, now, pack_after = pending.oldest(connection, destination, None), time.time(), 0.0
    if destination.definition.schedule != "instant":
        pack_after = next_digest(destination.definition, now)
    elif waiting and waiting[0][1] < now + SKEW_SECONDS:
        recent = outbox.count_recent(connection, destination.id, "alerts", RECENT_SECONDS)
        end = burst_end(waiting[0][1], waiting[-1][1], settings.delivery_burst_seconds, recent)
        if end > now:
            return [], destination.cursor, end
    ids = [number for number, _ in waiting]
    parts = [ids[at : at + ALERTS_A_MESSAGE] for at in range(0, len(ids), ALERTS_A_MESSAGE)]
    return parts, read_counters(connection).alerts, pack_after
