"""The alerts that a destination serves, and the stories that it has been told of."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import sqlalchemy as sa

from filter_service.model import Alert
from filter_service.store import alerts as alert_rows
from filter_service.store import owners
from filter_service.store import profiles as profile_rows
from filter_service.store.destinations import Stored
from filter_service.store.imported import is_news
from filter_service.store.outbox import deliveries
from filter_service.store.schema import alerts, documents, has_content, metadata, profiles
from filter_service.store.sql import among, upsert

told = sa.Table(
    "told",
    metadata,
    sa.Column("destination", sa.BigInteger, primary_key=True),
    sa.Column("story", sa.BigInteger, primary_key=True),
    sa.Column(
        "delivery", sa.ForeignKey(deliveries.c.id, ondelete="CASCADE"), nullable=False, index=True
    ),
)
c, d = alerts.c, documents.c


class Source(NamedTuple):
    """What stands behind an alert."""

    story: int
    version: int
    profile: int


def unpacked(
    connection: sa.Connection, destination: Stored, limit: int | None
) -> list[tuple[int, float]]:
    """The id and time of the alerts after its cursor, oldest first."""
    query = _served(connection, destination, c.id, d.created).order_by(c.id).limit(limit)
    return [(number, created) for number, created in connection.execute(query)]


def latest(
    connection: sa.Connection, destination: Stored, before: int | None, limit: int
) -> list[int]:
    query = _served(connection, destination, c.id).order_by(c.id.desc()).limit(limit)
    if before is not None:
        query = query.where(c.id < min(max(before, 0), 1 << 62))
    return list(connection.scalars(query))


def load(connection: sa.Connection, ids: Iterable[int]) -> dict[int, Alert]:
    """Those that were neither withdrawn nor erased."""
    found = alert_rows.read(connection, alert_rows.LISTED.where(among(connection, c.id, ids)))
    return {alert.id: alert for alert in found}


def sources(connection: sa.Connection, ids: Iterable[int]) -> dict[int, Source]:
    query = sa.select(c.id, d.story, d.seq, c.profile).outerjoin_from(
        alerts, documents, d.seq == c.document
    )
    rows = connection.execute(query.where(among(connection, c.id, ids)))
    return {number: Source(*source) for number, *source in rows}


def definitions(connection: sa.Connection, numbers: Iterable[int]) -> dict[int, str | None]:
    chosen = among(connection, profiles.c.number, numbers)
    rows = connection.execute(sa.select(profiles.c.number, profiles.c.definition).where(chosen))
    return dict(rows.all())


def told_before(
    connection: sa.Connection, destination: int, delivery: int, stories: Iterable[int]
) -> set[int]:
    """Which of these stories another delivery has brought to the destination."""
    others = (told.c.destination == destination, told.c.delivery != delivery)
    query = sa.select(told.c.story).where(*others, among(connection, told.c.story, stories))
    return set(connection.scalars(query))


def mark_told(
    connection: sa.Connection, destination: int, delivery: int, stories: Iterable[int]
) -> None:
    rows = [{"destination": destination, "story": story, "delivery": delivery} for story in stories]
    if rows:
        connection.execute(upsert(connection, told).on_conflict_do_nothing(), rows)


def _served(
    connection: sa.Connection, destination: Stored, *columns: sa.ColumnElement[Any]
) -> sa.Select[*tuple[Any, ...]]:
    owner, definition = destination.owner, destination.definition
    query = sa.select(*columns).outerjoin_from(alerts, documents, d.seq == c.document)
    query = query.where(c.owner == owners.id_of(owner), c.id > destination.cursor, has_content)
    query = query.where(is_news)
    if definition.kind != "webhook":
        query = query.where(c.duplicate_of.is_(None))
    if definition.profiles is not None:
        numbers = profile_rows.numbers(connection, owner, definition.profiles, unsubscribed=True)
        query = query.where(among(connection, c.profile, numbers.values()))
    return query
