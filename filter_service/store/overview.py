"""Small facts about profiles and documents that the pages show beside the alerts."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import sqlalchemy as sa

from filter_service.store.alerts import in_buckets
from filter_service.store.counters import read_counters
from filter_service.store.inbox import Scope
from filter_service.store.schema import alerts, documents, has_content, profiles, votes
from filter_service.store.sql import among

a, d, p, v = alerts.c, documents.c, profiles.c, votes.c
Rows = dict[int, sa.Row[*tuple[Any, ...]]]


class Silence(NamedTuple):
    """What explains an empty inbox."""

    profiles: int
    active: int
    documents: int
    seen: int
    """The documents that arrived after the oldest active profile."""


class Hour(NamedTuple):
    number: int
    """Since 1970."""
    alerts: int
    liked: int
    disliked: int


def silence(connection: sa.Connection, scope: Scope) -> Silence:
    stored = read_counters(connection).documents
    oldest = sa.func.min(p.since).filter(p.active)
    query = sa.select(sa.func.count(), sa.func.count().filter(p.active), oldest)
    mine = p.owner == scope.owner if scope.profile is None else p.number == scope.profile
    count, active, since = connection.execute(query.where(mine, p.definition.is_not(None))).one()
    return Silence(count, active, stored, stored - (since or 0))


def some_profiles(connection: sa.Connection, scope: Scope, most: int) -> tuple[list[int], bool]:
    """All of the owner's if they are few, else those with the latest alerts; and which it is."""
    mine = sa.select(p.number).where(p.owner == scope.owner, p.definition.is_not(None))
    first = connection.scalars(mine.order_by(p.name).limit(most + 1)).all()
    if len(first) <= most:
        return list(first), True
    latest = sa.select(a.profile).where(a.owner == scope.owner).order_by(a.id.desc())
    return list(dict.fromkeys(connection.scalars(latest.limit(25 * most))))[:most], False


def describe_profiles(connection: sa.Connection, numbers: Iterable[int]) -> Rows:
    query = sa.select(p.number, p.name, p.active, p.definition)
    rows = connection.execute(query.where(among(connection, p.number, numbers)))
    return {row.number: row for row in rows}


def describe_versions(connection: sa.Connection, seqs: Iterable[int]) -> Rows:
    query = sa.select(d.seq, d.origin, d.id, d.title, d.url, d.source)
    return {row.seq: row for row in connection.execute(query.where(among(connection, d.seq, seqs)))}


def votes_on(
    connection: sa.Connection, numbers: Iterable[int], origins: Iterable[int]
) -> dict[tuple[int, int], bool]:
    """By profile and origin."""
    query = sa.select(v.profile, v.origin, v.relevant).where(
        among(connection, v.profile, numbers), among(connection, v.origin, origins)
    )
    return {(profile, origin): up for profile, origin, up in connection.execute(query)}


def hours(connection: sa.Connection, scope: Scope, since: float) -> list[Hour]:
    """One profile's alerts, without duplicates, and the votes on them."""
    hour = sa.func.floor(d.created / sa.literal_column("3600")).label("hour")
    count = sa.func.count()
    query = (
        sa.select(hour, count, count.filter(v.relevant), count.filter(~v.relevant))
        .outerjoin_from(alerts, documents, d.seq == a.document)
        .outerjoin(votes, sa.and_(v.profile == a.profile, v.origin == d.origin))
        .where(in_buckets(connection, 0, scope.last), a.profile == scope.profile)
        .where(a.duplicate_of.is_(None), d.created >= since, has_content)
    )
    return [Hour(*map(int, row)) for row in connection.execute(query.group_by(hour))]
