"""Votes that reached the worker before their documents: cast when those come, else refused."""

import asyncio
import time
from contextlib import suppress

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from sqlalchemy import Connection

from filter_service.errors import NotFoundError
from filter_service.kafka import metrics
from filter_service.kafka.bookmarks import OvertakenError
from filter_service.kafka.clients import ends_of
from filter_service.kafka.dead_letters import DeadLetters
from filter_service.kafka.records import Record, read_feedback
from filter_service.service import FilterService
from filter_service.store import offsets, waiting_votes

PAGE = 500


class EarlyVotes:
    """A vote is given up once the group has read all that was on the documents topic
    `kafka_vote_wait` seconds after the vote came. No backlog or outage can cost a vote."""

    def __init__(
        self,
        service: FilterService,
        producer: AIOKafkaProducer,
        scout: AIOKafkaConsumer,
        dead: DeadLetters,
    ) -> None:
        self._service = service
        self._settings = service.settings
        self._producer = producer
        self._scout = scout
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
            self._deadline = received_by, await ends_of(topic, self._producer, self._scout)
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
            found = offsets.positions(connection, [self._settings.kafka_documents_topic])
            mine = (position for position in found if position.group == self._settings.kafka_group)
            return waiting_votes.count(connection), {one.partition: one.offset for one in mine}

    def _cast_due(self, received_by: float) -> list[tuple[int, Record, str]]:
        with self._service.database.read() as connection:
            due = waiting_votes.due(connection, received_by, PAGE)
        refused = []
        for subject, *columns in due:
            record = Record(*columns)
            try:
                with suppress(OvertakenError):
                    self._cast(subject, record)
            except NotFoundError as error:
                refused.append((subject, record, str(error)))
        return refused

    def _cast(self, subject: int, record: Record) -> None:
        def claim(connection: Connection) -> None:
            if not waiting_votes.remove(connection, subject, record.offset):
                raise OvertakenError

        vote = read_feedback(record)
        with self._service.database.read() as connection:
            overtaken = waiting_votes.is_overtaken(
                connection, vote.owner, vote.profile_id, vote.document_id
            )
        if overtaken:
            self._drop([(subject, record)])
        else:
            self._service.feedback(**vote.model_dump(), also=claim)

    def _drop(self, settled: list[tuple[int, Record]]) -> None:
        with self._service.database.write() as connection:
            for subject, record in settled:
                waiting_votes.remove(connection, subject, record.offset)
