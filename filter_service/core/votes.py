"""Votes: at most one for a profile and a document id."""

from collections.abc import Iterable
from datetime import UTC, datetime

from sqlalchemy import Connection, delete, select, tuple_

from filter_service.core import owners
from filter_service.core.documents import Version
from filter_service.db.dialects import among, put, storable
from filter_service.db.schema import documents, profiles, votes
from filter_service.model import Vote

c = votes.c

Cursor = tuple[int, int]
"""A vote's profile and origin."""


def cast(
    connection: Connection, profile: int, version: Version, relevant: bool | None, now: float
) -> None:
    if relevant is None:
        connection.execute(delete(votes).where(c.profile == profile, c.origin == version.origin))
        return
    vote = {"document": version.seq, "relevant": relevant, "created": now}
    put(connection, votes, profile=profile, origin=version.origin, **vote)


def of(
    connection: Connection, numbers: Iterable[int], origins: Iterable[int]
) -> dict[Cursor, bool]:
    """Return these profiles' votes on these documents, keyed by profile and origin."""
    query = select(c.profile, c.origin, c.relevant).where(
        among(connection, c.profile, numbers), among(connection, c.origin, origins)
    )
    return {(profile, origin): up for profile, origin, up in connection.execute(query)}


def page(
    connection: Connection, owner: str, profile_id: str | None, after: Cursor, size: int
) -> list[tuple[Cursor, Vote]]:
    query = (
        select(c.profile, c.origin, profiles.c.name, documents.c.id, c.relevant, c.created)
        .join_from(votes, profiles, profiles.c.number == c.profile)
        .join(documents, documents.c.seq == c.document)
        .where(profiles.c.owner == owners.id_of(owner), tuple_(c.profile, c.origin) > after)
    )
    if profile_id is not None:
        query = query.where(profiles.c.name == storable(profile_id))
    rows = connection.execute(query.order_by(c.profile, c.origin).limit(size))
    return [
        ((profile, origin), Vote(name, document, relevant, datetime.fromtimestamp(created, UTC)))
        for profile, origin, name, document, relevant, created in rows
    ]
