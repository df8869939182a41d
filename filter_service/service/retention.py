"""Erases old documents and their alerts, in short transactions beside a running service."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import accumulate
from typing import NamedTuple

from sqlalchemy import Connection

from filter_service.service.corpus import RunningStatistics
from filter_service.store import epochs, profiles, rebuild, retention
from filter_service.store.counters import Counters, in_order, read_counters
from filter_service.store.database import Database
from filter_service.store.retention import Expiring
from filter_service.store.unsent import all_sent_to

STEP_DOCUMENTS = 1000
STEP_ALERTS = 50_000


class Pruned(NamedTuple):
    versions: int
    alerts: int


def prune(
    database: Database, before: datetime, *, unsent: bool = False, dry_run: bool = False
) -> Iterator[Pruned]:
    """Yields each step's counts. With `unsent`, alerts that still wait to go out expire too."""
    cutoff, after = before.timestamp(), 0
    with database.read() as connection:
        last = retention.last_before(connection, cutoff)
        sent = read_counters(connection).alerts
        sent = sent if unsent else all_sent_to(connection, sent)

    def due(connection: Connection, end: int) -> list[Expiring]:
        sample = set(epochs.sampled(connection).tolist())  # every profile is derived from it
        found = retention.expirable(connection, after, end, cutoff, sent)
        return [version for version in found if version.origin not in sample]

    while after < last:
        end = min(after + STEP_DOCUMENTS, last)
        with database.read() as connection:  # most of a large table needs no lock at all
            versions = due(connection, end)
        totals = accumulate(version.alerts for version in versions)
        end = next((v.seq for v, n in zip(versions, totals, strict=True) if n > STEP_ALERTS), end)
        if dry_run:
            step = [version.alerts for version in versions if version.seq <= end]
            yield Pruned(len(step), sum(step))
        elif versions:
            with in_order(database) as (connection, counters):
                pruned = _expire(connection, counters, due(connection, end))
            yield pruned
        after = end
    if not dry_run:
        database.scrub()


def _expire(connection: Connection, counters: Counters, versions: Sequence[Expiring]) -> Pruned:
    if not versions:
        return Pruned(0, 0)
    if versions[-1].seq > counters.checkpoint:  # it could not be counted again after a restart
        statistics = RunningStatistics().catch_up(connection, counters)
        epochs.save_checkpoint(connection, counters, statistics)
    alerted = retention.expire_alerts(connection, versions)
    # A profile with votes has also learned from the alerts that its owner passed over.
    if learners := retention.with_votes(connection, set(alerted)):
        profiles.touch(connection, counters, learners)
    seqs = [version.seq for version in versions]
    retention.expire_content(connection, seqs)
    rebuild.erase(connection, seqs)
    return Pruned(len(versions), len(alerted))
