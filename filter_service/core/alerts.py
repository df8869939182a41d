"""The log of alerts. Ids are consecutive in commit order, so a follower needs only a cursor."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, and_, exists, func, or_, select

from filter_service.core import owners, profiles
from filter_service.core.documents import Version
from filter_service.db import schema
from filter_service.db.counters import read_counters
from filter_service.db.dialects import AnySelect, among, tuples
from filter_service.db.schema import (
    BUCKET_BITS,
    DocumentState,
    alerts,
    bucket,
    documents,
    is_stored,
)
from filter_service.model.alert import Alert, Order

a, d, p = alerts.c, documents.c, schema.profiles.c

# Outer joins keep SQLite from starting anywhere but at the alerts.
with_documents = alerts.outerjoin(documents, d.seq == a.document)
is_imported = exists().where(schema.imported.c.document == d.seq)

_original = documents.alias("original")
_LISTED: AnySelect = (
    select(
        *(a.id, schema.owners.c.name, func.coalesce(p.former_name, p.name), d.id),
        *(a.score, a.confidence, d.title, d.url, d.source, d.published, d.created),
        *(a.profile, _original.c.id),
    )
    .select_from(with_documents)
    .outerjoin(schema.profiles, p.number == a.profile)
    .outerjoin(schema.owners, schema.owners.c.id == a.owner)
    .outerjoin(_original, _original.c.seq == a.duplicate_of)
    .where(is_stored())
)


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


def load(connection: Connection, ids: Iterable[int]) -> dict[int, Alert]:
    """Return the alerts with these ids, except those whose document was erased."""
    found = _read(connection, _LISTED.where(among(connection, a.id, ids)))
    return {alert.id: alert for alert in found}


def page(
    connection: Connection, selection: Selection, previous: Alert | None, size: int
) -> list[Alert]:
    """Keyset pagination: return the alerts that follow `previous` in the selection's order."""
    end = read_counters(connection).alerts + 1
    after = min(max(selection.after, 0), end)
    before = end if selection.before is None else min(max(selection.before, 0), end)
    query = _LISTED
    if previous and selection.order == "oldest":
        after = previous.id
    elif previous and selection.order == "newest":
        before = previous.id
    elif previous:
        tied = and_(a.score == previous.score, a.id > previous.id)
        query = query.where(or_(a.score < previous.score, tied))
    query = query.where(a.id > after, a.id < before)

    keys: list[ColumnElement[Any]] = [a.id]
    if selection.profile_id is not None:
        numbers = profiles.numbers(
            connection, selection.owner or "", [selection.profile_id], unsubscribed=True
        )
        if not numbers:
            return []
        buckets = in_buckets(connection, after, before)
        query = query.where(buckets, a.profile == numbers.popitem()[1])
        keys.insert(0, bucket)
    elif selection.owner is not None:
        query = query.where(a.owner == owners.id_of(selection.owner))
    if not selection.imported:
        query = query.where(~is_imported)
    if selection.since:
        query = query.where(d.created >= selection.since.timestamp())
    if selection.until:
        query = query.where(d.created < selection.until.timestamp())

    if selection.order == "newest":
        keys = [key.desc() for key in keys]
    elif selection.order == "score":
        keys = [a.score.desc(), a.id]
    return _read(connection, query.order_by(*keys).limit(size))


def in_buckets(connection: Connection, first: int, last: int) -> ColumnElement[bool]:
    """The condition that lets a search by profile use its index, for a range of alert ids."""
    return among(connection, bucket, range(first >> BUCKET_BITS, (last >> BUCKET_BITS) + 1))


def raised_by(version: Any = documents, alert: Any = alerts) -> ColumnElement[bool]:
    """The condition that joins a version to its alerts, which have consecutive ids."""
    first = version.c.first_alert
    return and_(alert.c.id >= first, alert.c.id < first + version.c.alerts)


def of_versions(connection: Connection, seqs: Iterable[int]) -> list[tuple[int, int]]:
    """Return the seq and profile of each alert that these versions raised, expired ones too."""
    seqs, expired = list(seqs), schema.expired_alerts
    query = select(d.seq, a.profile).join_from(documents, alerts, raised_by())
    stored = connection.execute(query.where(among(connection, d.seq, seqs)))
    pairs = [(seq, profile) for seq, profile in stored]
    query = select(expired).where(among(connection, expired.c.document, seqs))
    for seq, packed in connection.execute(query):
        pairs += [(seq, profile) for profile in np.frombuffer(packed, "<u4").tolist()]
    return pairs


def alerted_profiles(connection: Connection, versions: Iterable[Version]) -> dict[int, set[int]]:
    """Map each document's origin to the profiles that any of these versions alerted.

    A withdrawal takes its alerts back, so that a corrected version alerts again.
    """
    origins = {each.seq: each.origin for each in versions if each.state != DocumentState.WITHDRAWN}
    alerted = defaultdict(set)
    for seq, profile in of_versions(connection, origins) if origins else ():
        alerted[origins[seq]].add(profile)
    return alerted


def origins_of(connection: Connection, profile: int, first: int) -> set[int]:
    """Return the origins of the documents that alerted a profile, from the seq `first` on."""
    start = connection.execute(select(d.first_alert).where(d.seq == first)).scalar_one()
    recent = in_buckets(connection, start, read_counters(connection).alerts)
    query = select(d.origin).select_from(with_documents)
    return set(connection.scalars(query.where(recent, a.profile == profile, a.id >= start)))


def _read(connection: Connection, query: AnySelect) -> list[Alert]:
    """`_LISTED` selects its columns in the order of `Alert`'s fields."""
    rows = connection.execute(query).all()
    chosen = among(connection, p.number, {row.profile for row in rows})
    stored = dict(tuples(connection, select(p.number, p.metadata).where(chosen))) if rows else {}
    copies = profiles.metadata_for_alerts(stored[row.profile] for row in rows)
    found = []
    for (*fields, published, created, _, duplicate_of), metadata in zip(rows, copies, strict=True):
        published = published and datetime.fromisoformat(published)
        fields += published, datetime.fromtimestamp(created, UTC), metadata, duplicate_of
        found.append(Alert(*fields))
    return found
