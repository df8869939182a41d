"""The log of alerts as the Kafka relay follows it: narrow rows, with what they share read once."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import BigInteger, Column, Connection, Table, select

from filter_service.store.imported import is_news
from filter_service.store.schema import (
    Name,
    alerts,
    documents,
    has_content,
    metadata,
    owners,
    profiles,
)
from filter_service.store.sql import among, tuples, upsert

kafka_relays = Table(
    "kafka_relays",
    metadata,
    Column("topic", Name, primary_key=True),
    Column("sent", BigInteger, nullable=False),  # the last alert that the broker acknowledged
)
c, d, p = kafka_relays.c, documents.c, profiles.c


def sent(connection: Connection, topic: str) -> int:
    return connection.scalar(select(c.sent).where(c.topic == topic)) or 0


def mark_sent(connection: Connection, topic: str, last: int) -> None:
    statement = upsert(connection, kafka_relays).values(topic=topic, sent=last)
    connection.execute(
        statement.on_conflict_do_update(
            index_elements=[c.topic], set_={"sent": last}, where=c.sent < last
        )
    )


def alerts_between(connection: Connection, after: int, last: int) -> list[tuple[Any, ...]]:
    """id, profile, document, score, confidence and duplicate_of, straight from the driver."""
    cursor: Any = connection.connection.cursor()
    cursor.execute(
        f"SELECT id, profile, document, score, confidence, duplicate_of FROM {alerts.name} "
        f"WHERE id > {after:d} AND id <= {last:d} ORDER BY id",
        **({} if connection.dialect.name == "sqlite" else {"binary": True}),
    )
    rows: list[tuple[Any, ...]] = cursor.fetchall()
    cursor.close()
    return rows


def headlines(connection: Connection, seqs: Iterable[int]) -> list[tuple[Any, ...]]:
    columns = (d.seq, d.id, d.title, d.url, d.source, d.published, d.created)
    query = select(*columns, has_content & is_news).where(among(connection, d.seq, seqs))
    return tuples(connection, query)


def addressees(connection: Connection, numbers: Iterable[int]) -> list[tuple[Any, ...]]:
    """Each profile's number, owner, id and metadata."""
    query = select(p.number, owners.c.name, p.name, p.metadata).join(owners, owners.c.id == p.owner)
    return tuples(connection, query.where(among(connection, p.number, numbers)))


def changed_profiles(connection: Connection, after: int) -> Sequence[int]:
    return connection.scalars(select(p.number).where(p.change > after)).all()
