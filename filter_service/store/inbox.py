"""An owner's alerts as stories. A story stands where its first alert does, so it appears once.

A page takes a seek for each of its stories, however long the log is.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import sqlalchemy as sa

from filter_service.errors import NotFoundError
from filter_service.store import owners, reading
from filter_service.store import profiles as profile_rows
from filter_service.store.alerts import in_buckets
from filter_service.store.counters import read_counters
from filter_service.store.reading import read_stories
from filter_service.store.schema import alerts, bucket, documents, has_content, profiles
from filter_service.store.sql import among, tuples

COUNTED = 100
"""Unread stories are counted up to this many."""
_RANGES = 50

a, d = alerts.c, documents.c
_ZERO = sa.literal_column("0", sa.Integer)  # a partial index is of no use to a bound parameter
_copy = sa.text("story <> seq AND alerts > 0")
sa.Index("documents_by_copied_story", d.story, sqlite_where=_copy, postgresql_where=_copy)

_OWNER = sa.bindparam("owner", type_=sa.BigInteger)
_PROFILE = sa.bindparam("profile", type_=sa.BigInteger)
_READ = (
    sa.exists()
    .where(read_stories.c.owner == _OWNER, read_stories.c.story == d.story)
    .correlate_except(read_stories)
)


@dataclass(frozen=True)
class Scope:
    """Whose alerts, by number, and how far they go."""

    owner: int
    profile: int | None
    mark: int
    """Alerts up to this id are read."""
    last: int


class Head(NamedTuple):
    """The document version that first told a story."""

    story: int
    document_id: str
    created: float
    position: int
    """The id of the version's first alert."""
    unread: bool


class Match(NamedTuple):
    story: int
    version: int
    profile: int
    rank: float
    """The alert's confidence, or failing that its score."""


def scope_of(connection: sa.Connection, owner: str, profile_id: str | None = None) -> Scope:
    number = None
    if profile_id is not None:
        found = profile_rows.numbers(connection, owner, [profile_id], unsubscribed=True)
        if not found:
            raise NotFoundError(f"no profile has the id {profile_id!r}")
        (number,) = found.values()
    owner_id = connection.scalar(sa.select(owners.id_of(owner))) or 0
    last = read_counters(connection).alerts
    return Scope(owner_id, number, reading.mark_of(connection, owner_id), last)


def heads(
    connection: sa.Connection, scope: Scope, before: int | None = None, *, unread: bool = False
) -> Iterator[Head]:
    """Newest first. `before` is a position."""
    after, size = scope.mark if unread else 0, 32
    before = min(before or scope.last + 1, scope.last + 1)
    while True:
        bound = {"owner": scope.owner, "profile": scope.profile, "after": after, "size": size}
        if scope.profile is None:
            query = _heads_of_owner()
        else:
            latest = sa.select(a.document).where(
                in_buckets(connection, after, before), a.profile == _PROFILE
            )
            latest = latest.where(a.id > after, a.id < before).order_by(bucket.desc(), a.id.desc())
            query = _heads(latest.limit(size).subquery(), _first(_PROFILE))
        rows = tuples(connection, query.params(bound | {"before": before}))
        for story, name, created, position, end, first, read in rows:
            if first and not (unread and read):
                yield Head(story, name, created, position, not read and end > scope.mark + 1)
        if len(rows) < size:
            return
        before, size = rows[-1][3], min(3 * size, 4096)


def unread_heads(connection: sa.Connection, scope: Scope) -> list[Head]:
    return list(islice(heads(connection, scope, unread=True), COUNTED))


def unread_by_profile(
    connection: sa.Connection, scope: Scope, numbers: Iterable[int]
) -> dict[int, int]:
    number = profiles.c.number
    unread = _of_profile(connection, scope, number, a.id).where(_first(number), ~_READ)
    counted = unread.correlate(profiles).limit(COUNTED).subquery()
    count = sa.select(sa.func.count()).select_from(counted).scalar_subquery()
    query = sa.select(number, count).where(among(connection, number, numbers))
    return dict(connection.execute(query, {"owner": scope.owner}).all())


def matches(connection: sa.Connection, scope: Scope, stories: Iterable[int]) -> list[Match]:
    """Every alert of these stories, oldest first."""
    stories = list(stories)
    copies = sa.select(d.seq).where(among(connection, d.story, stories), _copy)
    query = sa.select(d.seq, d.story, d.first_alert, d.first_alert + d.alerts - 1).where(
        among(connection, d.seq, [*stories, *connection.scalars(copies)]), has_content
    )
    versions = tuples(connection, query.order_by(d.seq))
    story_of = {seq: story for seq, story, *_ in versions}
    mine = a.owner == scope.owner
    query = sa.select(a.id, a.document, a.profile, sa.func.coalesce(a.confidence, a.score))
    if scope.profile is not None:
        query = query.where(a.profile == scope.profile)
    rows = []
    # The ranges are spelled out: given a join and old statistics, PostgreSQL reads the whole log.
    for start in range(0, len(versions), _RANGES):
        ranges = (mine & a.id.between(*ids) for _, _, *ids in versions[start : start + _RANGES])
        rows += tuples(connection, query.where(sa.or_(*ranges)))
    return [Match(story_of[seq], seq, profile, rank) for _, seq, profile, rank in sorted(rows)]


def mark_story_read(connection: sa.Connection, scope: Scope, story: int) -> None:
    for match in matches(connection, scope, [story])[:1]:
        row = (sa.literal(value, sa.BigInteger) for value in (scope.owner, story, match.profile))
        reading.add_stories(connection, sa.select(*row).where(sa.true()))
        _close_up(connection, scope)


def mark_all_read(connection: sa.Connection, scope: Scope, last: int) -> None:
    """Up to the alert `last`, so that what came after the page was drawn stays unread."""
    if scope.profile is not None:
        rows = _of_profile(connection, scope, scope.profile, a.owner, d.story, a.profile)
        reading.add_stories(connection, rows.where(a.id <= last))
        _close_up(connection, scope)
    elif scope.owner:
        reading.advance_mark(connection, scope.owner, min(last, scope.last))


def _close_up(connection: sa.Connection, scope: Scope) -> None:
    """Move the mark up to the oldest unread story, so that counting need not pass read ones."""
    unread = unread_heads(connection, replace(scope, profile=None))
    if len(unread) < COUNTED:
        mark = unread[-1].position - 1 if unread else scope.last
        reading.advance_mark(connection, scope.owner, mark)


def _of_profile(
    connection: sa.Connection, scope: Scope, profile: Any, *columns: Any
) -> sa.Select[*tuple[Any, ...]]:
    """A profile's alerts beyond the mark."""
    return (
        sa.select(*columns)
        .outerjoin_from(alerts, documents, d.seq == a.document)
        .where(in_buckets(connection, scope.mark, scope.last), a.profile == profile)
        .where(a.id > scope.mark, has_content)
    )


@cache
def _heads_of_owner() -> sa.Select[*tuple[Any, ...]]:
    """Hops from version to version, one seek each, however many alerts a version has."""

    def latest(before: Any) -> sa.ScalarSelect[int]:
        query = sa.select(a.document).where(a.owner == _OWNER, a.id < before)
        query = query.where(a.id > sa.bindparam("after")).order_by(a.id.desc()).limit(1)
        return query.correlate_except(alerts).scalar_subquery()

    start = sa.select(latest(sa.bindparam("before")).label("document"), _ZERO.label("hops"))
    walk = start.cte("walk", recursive=True)
    hop = sa.select(latest(d.first_alert), walk.c.hops + 1).where(
        d.seq == walk.c.document, walk.c.hops + 1 < sa.bindparam("size")
    )
    return _heads(walk.union_all(hop), _first(None))


def _heads(versions: Any, first: sa.ColumnElement[bool]) -> sa.Select[*tuple[Any, ...]]:
    columns = d.story, d.id, d.created, d.first_alert, d.first_alert + d.alerts
    query = sa.select(*columns, sa.and_(has_content, first), _READ)
    return query.where(d.seq.in_(sa.select(versions.c.document))).order_by(d.seq.desc())


@cache
def _first(profile: Any) -> sa.ColumnElement[bool]:
    """That no earlier version of the story has an alert for the owner, or for this profile."""
    earlier, alert = documents.alias("earlier"), alerts.alias("alert")
    e = earlier.c
    alerted = sa.exists().where(alert.c.owner == _OWNER, _own(e, alert.c))
    if profile is not None:
        alerted = alerted.where(alert.c.profile == profile)
    told = sa.exists().where(e.seq < d.seq, e.sketch.is_not(None), alerted.correlate_except(alert))
    told = told.correlate_except(earlier)
    by_copy = told.where(e.story == d.story, e.story != e.seq, e.alerts > _ZERO)
    return (d.story == d.seq) | (~told.where(e.seq == d.story) & ~by_copy)


def _own(version: Any, alert: Any) -> sa.ColumnElement[bool]:
    return sa.and_(alert.id >= version.first_alert, alert.id < version.first_alert + version.alerts)
