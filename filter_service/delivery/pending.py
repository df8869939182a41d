"""The alerts beyond a destination's cursor that it is to get."""

from sqlalchemy import Connection, select

from filter_service.core import owners, profiles
from filter_service.core.alerts import is_imported, with_documents
from filter_service.core.stories import is_lead
from filter_service.db.dialects import AnySelect, among, tuples
from filter_service.db.schema import alerts, documents, is_stored
from filter_service.delivery.stored import StoredDestination

a = alerts.c


def oldest(
    connection: Connection, destination: StoredDestination, limit: int | None
) -> list[tuple[int, float]]:
    """Each one's id and time."""
    return tuples(connection, _served(connection, destination).order_by(a.id).limit(limit))


def latest(
    connection: Connection, destination: StoredDestination, before: int | None, limit: int
) -> list[int]:
    query = _served(connection, destination).order_by(a.id.desc()).limit(limit)
    if before is not None:
        query = query.where(a.id < min(max(before, 0), 1 << 62))
    return list(connection.scalars(query))


def _served(connection: Connection, destination: StoredDestination) -> AnySelect:
    """A program gets every alert, and a person the one that stands for each story."""
    owner, definition = destination.owner, destination.definition
    query = select(a.id, documents.c.created).select_from(with_documents)
    query = query.where(a.owner == owners.id_of(owner), a.id > destination.cursor)
    query = query.where(is_stored(), ~is_imported)
    if definition.kind != "webhook":
        query = query.where(is_lead)
    if definition.profiles is not None:
        numbers = profiles.numbers(connection, owner, definition.profiles, unsubscribed=True)
        query = query.where(among(connection, a.profile, numbers.values()))
    return query
