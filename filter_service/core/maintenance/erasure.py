"""Erasing documents and profiles, with all that was learned from them."""

from collections.abc import Collection, Iterable
from itertools import islice

from sqlalchemy import Connection, delete, insert

from filter_service.core import (
    calibrations,
    documents,
    epochs,
    learned,
    owners,
    profiles,
    read_marks,
    verdicts,
)
from filter_service.core.documents import Version
from filter_service.core.search import indexing
from filter_service.db import alert_log, schema
from filter_service.db.counters import Counters, sequenced_write
from filter_service.db.database import Database, Hook
from filter_service.db.dialects import among
from filter_service.db.schema import DocumentState

BATCH = 5000

d, p, v = schema.documents.c, schema.paper_ids.c, schema.votes.c
_OF_JUDGE = schema.judged_profiles, schema.candidates, schema.verdicts


def withdraw(database: Database, document_id: str, also: Hook | None) -> None:
    with sequenced_write(database) as (connection, counters):
        versions = documents.versions_of(connection, document_id, None)
        withdraw_documents(connection, counters, [versions])
        if also:
            also(connection)
    database.scrub()


def withdraw_documents(
    connection: Connection, counters: Counters, found: Collection[list[Version]]
) -> None:
    """Each is given as all of its versions."""
    origins = [versions[0].origin for versions in found]
    seqs = [version.seq for versions in found for version in versions]
    epochs.drop_from_sample(connection, counters, origins)
    unvote = delete(schema.votes).where(among(connection, v.origin, origins))
    voters = connection.scalars(unvote.returning(v.profile)).all()
    hidden = alert_log.of_versions(connection, seqs)
    # A profile has also learned from an alert that its owner skipped.
    profiles.touch(connection, counters, {*voters, *hidden.profile.tolist()})
    hidden.withdrawn[:], hidden.leads_profile[:], hidden.leads_owner[:] = True, False, False
    alert_log.update(connection, hidden)
    read_marks.hand_on(connection, hidden)
    erase_content(connection, counters, seqs, DocumentState.WITHDRAWN)


def erase_content(
    connection: Connection, counters: Counters, seqs: Collection[int], state: DocumentState
) -> None:
    """Replace these versions by tombstones, which keep their ids and hashes.

    Their alerts must be withdrawn or removed already.
    """
    if max(seqs) > counters.checkpoint:  # a restart could not count it again
        statistics = epochs.RunningStatistics().catch_up(connection, counters)
        epochs.save_checkpoint(connection, counters, statistics)
    indexing.forget(connection, counters, seqs)
    if told := verdicts.erase(connection, lambda c: among(connection, c.document, seqs)):
        profiles.touch(connection, counters, told)
    # Deleted and put back, since SQLite frees no page on an update.
    kept = [column for column in d if column.name not in schema.CONTENT]
    erased = delete(schema.documents).where(among(connection, d.seq, seqs), schema.is_stored())
    if rows := sorted(connection.execute(erased.returning(*kept))):
        tombstones = [row._asdict() | {"state": state.value} for row in rows]
        connection.execute(insert(schema.documents), tombstones)
    connection.execute(delete(schema.rebuilt).where(among(connection, schema.rebuilt.c.seq, seqs)))
    of_stories = among(connection, p.story, {row.story for row in rows})
    connection.execute(delete(schema.paper_ids).where(of_stories, among(connection, p.seq, seqs)))
    alert_log.mark_leads(connection, {row.story for row in rows if row.fresh_alerts})
    learned.erase_outdated(connection, counters)
    counters.erasures += 1


def unsubscribe(database: Database, owner: str, ids: Iterable[str], erase: bool) -> int:
    """Empty the profiles' rows, which stay so that other processes learn of the removal."""
    removed, ids = 0, iter(ids)
    cleared = ["query", "rule", "examples", "definition", "alternatives", "timeline"]
    cleared += ["name", "former_name", "metadata"] if erase else []
    while batch := list(islice(ids, BATCH)):
        with sequenced_write(database) as (connection, counters):
            numbers = profiles.numbers(connection, owner, batch, unsubscribed=erase).values()
            if not numbers:
                continue
            for table in schema.votes, schema.offers, *_OF_JUDGE:
                connection.execute(delete(table).where(among(connection, table.c.profile, numbers)))
            profiles.touch(connection, counters, numbers, active=False, **dict.fromkeys(cleared))
            if erase:
                profiles.forget_labels(connection, numbers)
                calibrations.forget(connection, numbers)
                _erase_alerts(connection, owners.find(connection, owner), numbers)
        removed += len(numbers)
    if erase and removed:
        database.scrub()
    return removed


def _erase_alerts(connection: Connection, owner: int, numbers: Collection[int]) -> None:
    for raised in alert_log.scan(connection, "profile", numbers, newest_first=True):
        alert_log.remove(connection, raised.id)
        read_marks.hand_on(connection, raised)
        # Their later alerts have gone already, so the leads pass to the owner's other profiles.
        alert_log.mark_leads(connection, set(raised.story[raised.leads_owner].tolist()), owner)
    read = among(connection, schema.read_stories.c.profile, numbers)
    connection.execute(delete(schema.read_stories).where(read))
