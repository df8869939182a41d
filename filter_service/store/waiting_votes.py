"""Feedback records that came before their documents, at most one for a profile and document."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    Double,
    Integer,
    LargeBinary,
    Row,
    Table,
    Text,
    delete,
    exists,
    func,
    insert,
    select,
)

from filter_service.store import documents as document_rows
from filter_service.store import profiles as profile_rows
from filter_service.store import votes as vote_rows
from filter_service.store.schema import Serial, documents, metadata

kafka_waiting_votes = Table(
    "kafka_waiting_votes",
    metadata,
    Column("subject", Serial, primary_key=True, autoincrement=False),  # a hash of what is voted on
    Column("document_key", BigInteger, nullable=False),
    Column("received", Double, nullable=False),
    Column("topic", Text, nullable=False),  # the record, from here on
    Column("partition", Integer, nullable=False),
    Column("offset", BigInteger, nullable=False),
    Column("timestamp", BigInteger, nullable=False),
    Column("key", LargeBinary),
    Column("value", LargeBinary, nullable=False),
)
c = kafka_waiting_votes.c


def add(connection: Connection, subject: int, document_id: str, now: float, **record: Any) -> None:
    remove(connection, subject)
    key = document_rows.key_of(document_id)
    row = {"subject": subject, "document_key": key, "received": now, **record}
    connection.execute(insert(kafka_waiting_votes), row)


def remove(connection: Connection, subject: int, offset: int | None = None) -> bool:
    statement = delete(kafka_waiting_votes).where(c.subject == subject)
    if offset is not None:
        statement = statement.where(c.offset == offset)
    return connection.execute(statement).rowcount == 1


def due(connection: Connection, received_by: float, limit: int) -> list[Row[*tuple[Any, ...]]]:
    """The records whose documents have come, and those that have waited long enough."""
    arrived = exists().where(documents.c.key == c.document_key)
    query = select(c.subject, c.topic, c.partition, c.offset, c.timestamp, c.key, c.value)
    return list(connection.execute(query.where(arrived | (c.received <= received_by)).limit(limit)))


def count(connection: Connection) -> int:
    return connection.execute(select(func.count()).select_from(kafka_waiting_votes)).scalar_one()


def is_overtaken(connection: Connection, owner: str, profile_id: str, document_id: str) -> bool:
    """Whether a vote is stored. It came after the document, and so after any that waits."""
    origin = document_rows.current(connection, document_id).origin
    numbers = profile_rows.numbers(connection, owner, [profile_id]).values()
    return any(vote_rows.of(connection, number, [origin]) for number in numbers)
