"""An owner's stories, newest first. Each is listed once, at the position of its lead.

A page costs one index seek for each of its stories, however long the log of alerts is.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, Connection, Integer, bindparam, exists, literal_column, select

from filter_service.core import owners, profiles, stories
from filter_service.core.alerts import in_buckets
from filter_service.db.counters import read_counters
from filter_service.db.dialects import AnySelect, tuples
from filter_service.db.schema import alerts, bucket, documents, is_stored, read_marks, read_stories
from filter_service.errors import NotFoundError

a, d = alerts.c, documents.c

OWNER = bindparam("owner", type_=BigInteger)
_PROFILE = bindparam("profile", type_=BigInteger)
is_marked_read = (
    exists()
    .where(read_stories.c.owner == OWNER, read_stories.c.story == d.story)
    .correlate_except(read_stories)
)


@dataclass(frozen=True)
class Scope:
    """An owner's alerts, or one profile's, up to the alert id `last`."""

    owner: int
    profile: int | None
    mark: int
    """The high-water mark: alerts up to this id are read."""
    last: int

    def stories(self, connection: Connection, numbers: Iterable[int]) -> dict[int, stories.Story]:
        narrowed = [] if self.profile is None else [a.profile == self.profile]
        return stories.load(connection, numbers, a.owner == self.owner, *narrowed)


class Lead(NamedTuple):
    """The document version that stands for a story."""

    story: int
    document_id: str
    created: float
    position: int
    """The id of the version's first alert."""
    unread: bool


def scope_of(connection: Connection, owner: str, profile_id: str | None = None) -> Scope:
    number = None
    if profile_id is not None:
        found = profiles.numbers(connection, owner, [profile_id], unsubscribed=True)
        if not found:
            raise NotFoundError(f"no profile has the id {profile_id!r}")
        (number,) = found.values()
    owner_id = connection.scalar(select(owners.id_of(owner))) or 0
    mark = connection.scalar(select(read_marks.c.alert).where(read_marks.c.owner == owner_id))
    return Scope(owner_id, number, mark or 0, read_counters(connection).alerts)


def leads(
    connection: Connection, scope: Scope, before: int | None = None, *, unread: bool = False
) -> Iterator[Lead]:
    """Yield the leads below the position `before`, reading pages of growing size."""
    after, size = scope.mark if unread else 0, 32
    before = min(before or scope.last + 1, scope.last + 1)
    while True:
        bound = {"owner": scope.owner, "profile": scope.profile, "after": after, "size": size}
        if scope.profile is None:
            query = _of_owner()
        else:
            latest = select(a.document).where(
                in_buckets(connection, after, before), a.profile == _PROFILE
            )
            latest = latest.where(a.id > after, a.id < before).order_by(bucket.desc(), a.id.desc())
            query = _with_state(latest.limit(size).subquery(), _PROFILE)
        rows = tuples(connection, query.params(bound | {"before": before}))
        for story, document_id, created, position, end, is_lead, read in rows:
            if is_lead and not (unread and read):
                yield Lead(story, document_id, created, position, not read and end > scope.mark + 1)
        if len(rows) < size:
            return
        before, size = position, min(3 * size, 4096)


@cache
def holds_lead(profile: Any) -> Any:
    """`stories.is_first` for the bound owner and a profile or None. Cached: it is slow to build."""
    return is_stored() & stories.is_first(OWNER, profile)


@cache
def _of_owner() -> AnySelect:
    """A skip scan: from version to version, one seek each, however many alerts a version has."""

    def latest(before: Any) -> Any:
        query = select(a.document).where(a.owner == OWNER, a.id < before)
        query = query.where(a.id > bindparam("after")).order_by(a.id.desc()).limit(1)
        return query.correlate_except(alerts).scalar_subquery()

    none = literal_column("0", Integer)
    start = select(latest(bindparam("before")).label("document"), none.label("hops"))
    walk = start.cte("walk", recursive=True)
    hop = select(latest(d.first_alert), walk.c.hops + 1).where(
        d.seq == walk.c.document, walk.c.hops + 1 < bindparam("size")
    )
    return _with_state(walk.union_all(hop), None)


def _with_state(versions: Any, profile: Any) -> AnySelect:
    """Select each version, with whether it holds a lead and whether its story is marked read."""
    columns = d.story, d.id, d.created, d.first_alert, d.first_alert + d.alerts
    query = select(*columns, holds_lead(profile), is_marked_read)
    return query.where(d.seq.in_(select(versions.c.document))).order_by(d.seq.desc())
