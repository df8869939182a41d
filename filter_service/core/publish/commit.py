"""Commit: a batch's documents, alerts and statistics, in one transaction."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate, repeat
from operator import attrgetter

import orjson
from sqlalchemy import Connection

from filter_service.core import audiences, documents, epochs
from filter_service.core.publish import pending
from filter_service.core.publish.alerting import NewAlerts, raise_alerts
from filter_service.core.publish.matching import DocumentBatch
from filter_service.core.publish.replica import Replica, Snapshot
from filter_service.core.publish.revocation import revoke
from filter_service.db.counters import Counters, sequenced_write
from filter_service.db.database import Database, Hook
from filter_service.db.schema import DocumentState

CHECKPOINT_EVERY = 50_000
"""A restart counts at most this many documents again."""

Columns = dict[str, Iterable[object]]


class RebuiltError(Exception):
    """A rebuild changed the model since the batch was analysed. Nothing was written."""


def commit(
    database: Database,
    replica: Replica,
    batch: DocumentBatch,
    snapshot: Snapshot,
    also: Hook | None,
) -> NewAlerts | None:
    """Store a batch that was matched against `snapshot`, less what others have stored since."""
    content, new = _content(batch), None
    try:
        with sequenced_write(database) as (connection, counters):
            if counters.scoring != snapshot.counters.scoring:
                raise RebuiltError
            seen = snapshot.counters
            if (counters.documents, counters.erasures) != (seen.documents, seen.erasures):
                replica.corpus.catch_up(connection, counters)
                kept, _ = pending.changes(connection, batch.documents)
                if len(kept) < len(batch.documents):
                    batch = batch.only(set(kept))
                    content = _content(batch)
            if batch.documents:
                new = _store(connection, counters, replica, batch, content, snapshot)
            if also:
                also(connection)
    except BaseException:
        replica.forget_documents()
        raise
    return new


def _store(
    connection: Connection,
    counters: Counters,
    replica: Replica,
    batch: DocumentBatch,
    content: Columns,
    snapshot: Snapshot,
) -> NewAlerts | None:
    first_alert, new = counters.alerts + 1, None
    pending.number(batch.documents, counters.documents)
    lists = {each.document.visible_to for each in batch.documents}
    audiences.register(connection, filter(None, lists))
    replica.duplicates.catch_up(connection, counters)
    replica.duplicates.assign_stories(connection, batch.documents, batch.texts, batch.sketches)
    if snapshot.profiles:
        new = raise_alerts(connection, counters, batch, snapshot.profiles, batch.created)
    documents.add(connection, content | _numbers(batch, new, first_alert))
    counters.documents += len(batch.documents)

    if private := [
        each.audience for each in batch.documents if each.is_private and not each.is_edit
    ]:
        audiences.count(connection, Counter(private), counters.documents)

    running = replica.corpus.running
    batch.count_into(running.statistics)
    running.seq = counters.documents
    revoke(connection, counters, batch.documents, running.statistics)
    if replica.corpus.documents_until_epoch <= 0:
        epochs.begin_epoch(connection, counters, running.statistics)
    elif counters.documents - counters.checkpoint >= CHECKPOINT_EVERY:
        epochs.save_checkpoint(connection, counters, running.statistics)
    return new


def _content(batch: DocumentBatch) -> Columns:
    """The columns that follow from the documents alone, and so need not wait for the lock."""
    versions, given = batch.documents, [each.document for each in batch.documents]
    return {
        **_attributes(versions, "content", "body", "audience"),
        **_attributes(given, "id", "title", "url", "source"),
        "key": [documents.key_of(each.id) for each in given],
        "sketch": batch.sketches,
        "published": orjson.loads(orjson.dumps([each.published for each in given])),  # ISO 8601
        "terms": batch.counts.pack(),
        "state": repeat(DocumentState.STORED.value),
        "arrival": [int(each.arrival) for each in versions],
        "created": repeat(batch.created.timestamp()),
    }


def _numbers(batch: DocumentBatch, new: NewAlerts | None, first_alert: int) -> Columns:
    alerts, leads = new.totals() if new else ([0] * len(batch.documents),) * 2
    return {
        **_attributes(batch.documents, "seq", "origin", "story"),
        "first_alert": accumulate(alerts, initial=first_alert),
        "alerts": alerts,
        "fresh_alerts": leads,
    }


def _attributes(objects: Sequence[object], *names: str) -> Columns:
    return {name: list(map(attrgetter(name), objects)) for name in names}
