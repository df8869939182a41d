"""Reading the log of alerts."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Select, and_, delete, or_, select, union

from filter_service.model import Alert
from filter_service.store import owners as owner_rows
from filter_service.store import profiles as profile_rows
from filter_service.store import reading
from filter_service.store.counters import read_counters
from filter_service.store.imported import is_news
from filter_service.store.retention import once_alerted
from filter_service.store.schema import (
    BUCKET_BITS,
    alerts,
    bucket,
    documents,
    has_content,
    owners,
    profiles,
    retells,
)
from filter_service.store.sql import among

c, d = alerts.c, documents.c
Order = Literal["oldest", "newest", "score"]

_original = documents.alias("original")
LISTED: Select[*tuple[Any, ...]] = (
    select(
        *(c.id, owners.c.name, profiles.c.name, d.id, c.score, c.confidence),
        *(d.title, d.url, d.source, d.published, d.created, profiles.c.metadata, _original.c.id),
    )
    # Outer joins keep SQLite from starting anywhere but at the alerts.
    .outerjoin_from(alerts, documents, d.seq == c.document)
    .outerjoin(profiles, profiles.c.number == c.profile)
    .outerjoin(owners, owners.c.id == c.owner)
    .outerjoin(_original, _original.c.seq == c.duplicate_of)
    .where(has_content)
)
"""Every alert whose document is not withdrawn. Narrow it, and hand it to `read`."""


@dataclass(frozen=True)
class Selection:
    owner: str | None
    profile_id: str | None = None
    after: int = 0
    before: int | None = None
    since: datetime | None = None
    until: datetime | None = None
    order: Order = "oldest"
    imported: bool = True


def read(connection: Connection, query: Select[*tuple[Any, ...]]) -> list[Alert]:
    return [
        Alert(
            *row[:9],
            published=row[9] and datetime.fromisoformat(row[9]),
            created=datetime.fromtimestamp(row[10], UTC),
            metadata=profile_rows.unpack_metadata(row[11]),
            duplicate_of=row[12],
        )  # type: ignore[misc]
        for row in connection.execute(query)
    ]


def page(
    connection: Connection, selection: Selection, previous: Alert | None, size: int
) -> list[Alert]:
    """The alerts that follow `previous` in the selection's order."""
    end = read_counters(connection).alerts + 1
    after = min(max(selection.after, 0), end)
    before = end if selection.before is None else min(max(selection.before, 0), end)
    query = LISTED
    if previous and selection.order == "oldest":
        after = previous.id
    elif previous and selection.order == "newest":
        before = previous.id
    elif previous:
        tied = and_(c.score == previous.score, c.id > previous.id)
        query = query.where(or_(c.score < previous.score, tied))
    query = query.where(c.id > after, c.id < before)

    keys: list[ColumnElement[Any]] = [c.id]
    if selection.profile_id is not None:
        numbers = profile_rows.numbers(
            connection, selection.owner or "", [selection.profile_id], unsubscribed=True
        )
        if not numbers:
            return []
        buckets = in_buckets(connection, after, before)
        query = query.where(buckets, c.profile == numbers.popitem()[1])
        keys.insert(0, bucket)
    elif selection.owner is not None:
        query = query.where(c.owner == owner_rows.id_of(selection.owner))
    if not selection.imported:
        query = query.where(is_news)
    if selection.since:
        query = query.where(d.created >= selection.since.timestamp())
    if selection.until:
        query = query.where(d.created < selection.until.timestamp())

    if selection.order == "newest":
        keys = [key.desc() for key in keys]
    elif selection.order == "score":
        keys = [c.score.desc(), c.id]
    return read(connection, query.order_by(*keys).limit(size))


def in_buckets(connection: Connection, first: int, last: int) -> ColumnElement[bool]:
    """The condition that lets a search by profile use its index, for a range of alert ids."""
    return among(connection, bucket, range(first >> BUCKET_BITS, (last >> BUCKET_BITS) + 1))


def of_versions(connection: Connection, seqs: Iterable[int]) -> list[tuple[int, int]]:
    """The version and profile of each of these versions' alerts, pruned ones included."""
    seqs = list(seqs)
    query = _by_version(d.seq, c.profile).where(among(connection, d.seq, seqs))
    stored = [(seq, profile) for seq, profile in connection.execute(query)]
    return stored + once_alerted(connection, seqs)


def of_stories(
    connection: Connection, stories: Iterable[int]
) -> dict[tuple[int, int], tuple[int, str]]:
    """For each story and profile, the seq and id of the document that told the profile of it."""
    stories = list(stories)
    tellers = union(
        select(d.seq).where(among(connection, d.seq, stories)),
        select(d.seq).where(among(connection, d.story, stories), retells),
    )
    query = _by_version(d.story, c.profile, d.seq, d.id).where(
        among(connection, d.seq, connection.scalars(tellers)), has_content, c.duplicate_of.is_(None)
    )
    rows = connection.execute(query)
    return {(story, profile): (seq, document_id) for story, profile, seq, document_id in rows}


def erase(connection: Connection, numbers: list[int], last: int) -> None:
    mine = among(connection, c.profile, numbers)
    connection.execute(delete(alerts).where(in_buckets(connection, 0, last), mine))
    reading.forget_profiles(connection, numbers)


def _by_version(*columns: ColumnElement[Any]) -> Select[*tuple[Any, ...]]:
    own = and_(c.id >= d.first_alert, c.id < d.first_alert + d.alerts)
    return select(*columns).join_from(documents, alerts, own)
