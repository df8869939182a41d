"""Votes: at most one for a profile and a document id."""

from collections.abc import Iterable
from datetime import UTC, datetime

from sqlalchemy import Connection, delete, select, tuple_

from filter_service.model import Vote
from filter_service.store import owners
from filter_service.store.documents import Version
from filter_service.store.schema import documents, profiles, votes
from filter_service.store.sql import among, storable, upsert

c = votes.c


def cast(
    connection: Connection, profile: int, version: Version, relevant: bool | None, now: float
) -> None:
    if relevant is None:
        connection.execute(delete(votes).where(c.profile == profile, c.origin == version.origin))
        return
    vote = {"document": version.seq, "relevant": relevant, "created": now}
    statement = upsert(connection, votes).values(profile=profile, origin=version.origin, **vote)
    connection.execute(statement.on_conflict_do_update(index_elements=votes.primary_key, set_=vote))


def of(connection: Connection, profile: int, origins: Iterable[int]) -> dict[int, bool]:
    query = select(c.origin, c.relevant).where(
        c.profile == profile, among(connection, c.origin, origins)
    )
    return dict(connection.execute(query).all())


def forget(connection: Connection, origin: int) -> list[int]:
    """Delete a document's votes, and give the profiles that had one."""
    return list(connection.scalars(delete(votes).where(c.origin == origin).returning(c.profile)))


def page(
    connection: Connection, owner: str, profile_id: str | None, after: tuple[int, int], size: int
) -> list[tuple[tuple[int, int], Vote]]:
    """Each vote with the cursor that follows it."""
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
