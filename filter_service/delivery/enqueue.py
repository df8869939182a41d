"""Moves a destination's cursor along the alerts, and puts what it passes into the outbox."""

import time
from typing import NamedTuple

from sqlalchemy import Connection

from filter_service.db.counters import read_counters
from filter_service.db.database import Database
from filter_service.db.dialects import tuples
from filter_service.db.schema import alerts
from filter_service.delivery import outbox, stored
from filter_service.delivery.schedule import burst_end, next_digest
from filter_service.delivery.stored import SKEW_SECONDS, StoredDestination
from filter_service.settings import Settings

WEBHOOKS_AHEAD = 1000
"""The outbox takes this many at a time. A longer backlog waits behind the cursor, at no cost."""

ALERTS_A_MESSAGE = 5000
RECENT_SECONDS = 1800


class _Plan(NamedTuple):
    messages: list[list[int]]
    """The alert ids of each."""
    cursor: int
    pack_after: float


def enqueue(database: Database, settings: Settings, number: int) -> None:
    """The cursor moves in the commit that fills the outbox, so each alert enters it once."""
    with database.read() as connection:
        seen = stored.get(connection, number)
        if not seen.confirmed or seen.pack_after > time.time():
            return
        if seen.definition.for_people:
            plan = _summaries(connection, settings, seen)
        elif outbox.due(connection, number, 1):  # the last webhooks go out first
            return
        else:
            plan = _webhooks(connection, seen)
    if (plan.cursor, plan.pack_after) == (seen.cursor, seen.pack_after):
        return
    with database.write() as connection:
        if stored.get(connection, number) == seen:  # compare-and-set: its owner may have changed it
            outbox.queue(connection, number, "alerts", plan.messages)
            stored.update(connection, number, cursor=plan.cursor, pack_after=plan.pack_after)


def _webhooks(connection: Connection, destination: StoredDestination) -> _Plan:
    oldest = stored.pending_alerts(connection, destination).order_by(alerts.c.id)
    ids = connection.scalars(oldest.limit(WEBHOOKS_AHEAD)).all()
    cursor = ids[-1] if len(ids) == WEBHOOKS_AHEAD else read_counters(connection).alerts
    return _Plan([[number] for number in ids], cursor, 0)


def _summaries(connection: Connection, settings: Settings, destination: StoredDestination) -> _Plan:
    """Gather all pending alerts into a digest or, once a burst has ended, into a summary."""
    oldest = stored.pending_alerts(connection, destination).order_by(alerts.c.id)
    created = dict(tuples(connection, oldest))
    ids, now, pack_after = list(created), time.time(), 0.0
    if destination.definition.schedule != "instant":
        pack_after = next_digest(destination.definition, now)
    elif ids and created[ids[0]] < now + SKEW_SECONDS:
        recent = outbox.count_recent(connection, destination.id, "alerts", RECENT_SECONDS)
        end = burst_end(created[ids[0]], created[ids[-1]], settings.delivery_burst_seconds, recent)
        if end > now:
            return _Plan([], destination.cursor, end)
    messages = [ids[at : at + ALERTS_A_MESSAGE] for at in range(0, len(ids), ALERTS_A_MESSAGE)]
    return _Plan(messages, read_counters(connection).alerts, pack_after)
