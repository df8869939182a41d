"""Votes, and the withdrawal of a document from all that was learned from it."""

import time
from collections.abc import Iterator

from filter_service.errors import InputError, NotFoundError
from filter_service.model import Vote
from filter_service.service.corpus import RunningStatistics
from filter_service.service.publishing import Hook
from filter_service.store import alerts, documents, epochs, profiles, rebuild, votes
from filter_service.store.counters import in_order
from filter_service.store.database import Database

PAGE = 5000


def vote(
    database: Database,
    owner: str,
    profile_id: str,
    document_id: str,
    relevant: bool | None,
    also: Hook | None,
) -> None:
    if relevant not in (True, False, None):
        raise InputError(f"a vote is True, False or None, not {relevant!r}")
    with in_order(database) as (connection, counters):
        number = profiles.get(connection, owner, profile_id).number
        version = documents.current(connection, document_id)
        votes.cast(connection, number, version, relevant, time.time())
        profiles.touch(connection, counters, [number])
        if also:
            also(connection)


def listing(database: Database, owner: str, profile_id: str | None) -> Iterator[Vote]:
    after = (0, 0)
    while True:
        with database.read() as connection:
            page = votes.page(connection, owner, profile_id, after, PAGE)
        yield from (cast for _, cast in page)
        if len(page) < PAGE:
            return
        after = page[-1][0]


def withdraw(database: Database, document_id: str, also: Hook | None) -> None:
    with in_order(database) as (connection, counters):
        versions = documents.versions(connection, [document_id]).get(document_id)
        if not versions:
            raise NotFoundError(f"no document has the id {document_id!r}")
        origin, seqs = versions[0].origin, [version.seq for version in versions]
        if origin > counters.checkpoint:  # it could not be counted again after a restart
            statistics = RunningStatistics().catch_up(connection, counters)
            epochs.save_checkpoint(connection, counters, statistics)
        epochs.drop_from_sample(connection, counters, origin)
        # A profile has also learned from an alert that its owner passed over.
        alerted = (profile for _, profile in alerts.of_versions(connection, seqs))
        profiles.touch(connection, counters, {*votes.forget(connection, origin), *alerted})
        documents.erase(connection, seqs)
        rebuild.erase(connection, seqs)
        if also:
            also(connection)
    database.scrub()
