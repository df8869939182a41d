"""Votes that reached the worker before their documents: cast when those come, else refused."""

import asyncio
import time
from contextlib import suppress

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from sqlalchemy import Connection, delete, exists, func, insert, select

from filter_service.core import FilterService, documents, profiles, votes
from filter_service.db import schema
from filter_service.db.database import ConflictError
from filter_service.db.schema import kafka_waiting_votes
from filter_service.errors import NotFoundError
from filter_service.kafka import metrics, positions
from filter_service.kafka.clients import ends_of
from filter_service.kafka.dead_letters import DeadLetters
from filter_service.kafka.records import Feedback, Record, read_feedback

PAGE = 500

c = kafka_waiting_votes.c
_KEPT = ("topic", "partition", "offset", "timestamp", "key", "value")


def hold(connection: Connection, vote: Feedback, record: Record) -> None:
    """At most one vote waits for a profile and document."""
    drop(connection, vote.subject)
    row = {"subject": vote.subject, "document_key": documents.key_of(vote.document_id)}
    row |= {name: getattr(record, name) for name in _KEPT}
    connection.execute(insert(kafka_waiting_votes), {"received": time.time(), **row})


def drop(connection: Connection, subject: int, offset: int | None = None) -> bool:
    statement = delete(kafka_waiting_votes).where(c.subject == subject)
    if offset is not None:
        statement = statement.where(c.offset == offset)
    return connection.execute(statement).rowcount == 1


class EarlyVotes:
    """A vote is given up once the group has read all that was on the documents topic
    `kafka_vote_wait` seconds after the vote came. No backlog or outage can cost a vote."""

    def __init__(
        self,
        service: FilterService,
        producer: AIOKafkaProducer,
        inspector: AIOKafkaConsumer,
        dead: DeadLetters,
    ) -> None:
        self._service = service
        self._settings = service.settings
        self._producer = producer
        self._inspector = inspector
        self._dead = dead
        self._deadline: tuple[float, dict[int, int]] | None = None
        """Votes received by this time have waited enough once these ends are reached."""

    async def settle(self) -> None:
        waiting, reached = await asyncio.to_thread(self._progress)
        metrics.WAITING_VOTES.set(waiting)
        if not waiting:
            return
        if self._deadline is None:
            received_by = time.time() - self._settings.kafka_vote_wait
            topic = self._settings.kafka_documents_topic
            self._deadline = received_by, await ends_of(topic, self._producer, self._inspector)
        received_by, ends = self._deadline
        if all(reached.get(partition, 0) >= end for partition, end in ends.items()):
            self._deadline = None
        else:
            received_by = 0
        if refused := await asyncio.to_thread(self._cast_due, received_by):
            await self._dead.send((record, cause) for _, record, cause in refused)
            await asyncio.to_thread(self._drop, [(subject, one) for subject, one, _ in refused])

    def _progress(self) -> tuple[int, dict[int, int]]:
        with self._service.database.read() as connection:
            found = positions.of_topics(connection, [self._settings.kafka_documents_topic])
            mine = (position for position in found if position.group == self._settings.kafka_group)
            waiting = connection.execute(select(func.count(c.subject))).scalar_one()
            return waiting, {one.partition: one.offset for one in mine}

    def _cast_due(self, received_by: float) -> list[tuple[int, Record, str]]:
        arrived = exists().where(schema.documents.c.key == c.document_key)
        query = select(c.subject, *c[_KEPT]).where(arrived | (c.received <= received_by))
        with self._service.database.read() as connection:
            due = connection.execute(query.limit(PAGE)).all()
        refused = []
        for subject, *columns in due:
            record = Record(*columns)
            try:
                with suppress(ConflictError):
                    self._cast(subject, record)
            except NotFoundError as error:
                refused.append((subject, record, str(error)))
        return refused

    def _cast(self, subject: int, record: Record) -> None:
        def claim(connection: Connection) -> None:
            if not drop(connection, subject, record.offset):
                raise ConflictError

        vote = read_feedback(record)
        with self._service.database.read() as connection:
            origin = documents.current(connection, vote.document_id).origin
            numbers = profiles.numbers(connection, vote.owner, [vote.profile_id]).values()
            stored = votes.of(connection, numbers, [origin])
        if stored:  # that vote came after the document, and so after this one
            self._drop([(subject, record)])
        else:
            self._service.feedback(**vote.model_dump(), also=claim)

    def _drop(self, settled: list[tuple[int, Record]]) -> None:
        with self._service.database.write() as connection:
            for subject, record in settled:
                drop(connection, subject, record.offset)
