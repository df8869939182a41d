"""A worker's place in each of its partitions. The database has the last word on it."""

import asyncio
import logging
from collections.abc import Collection, Iterable
from dataclasses import replace

from aiokafka import AIOKafkaConsumer, TopicPartition
from sqlalchemy import Connection

from filter_service.db.database import ConflictError, Database
from filter_service.kafka import positions
from filter_service.kafka.clients import TIMEOUT
from filter_service.kafka.positions import Position
from filter_service.kafka.records import Record

log = logging.getLogger(__name__)

Positions = dict[TopicPartition, Position]


class OffsetStore:
    """`inspector` is a consumer outside the group, for looking at the partitions."""

    def __init__(self, database: Database, group: str, inspector: AIOKafkaConsumer) -> None:
        self._database = database
        self._group = group
        self._inspector = inspector
        self.stored: Positions = {}
        self._furthest: Positions = {}

    async def load(self, partitions: Collection[TopicPartition]) -> dict[TopicPartition, int]:
        """The offset at which to read on in each partition."""
        self.stored, self._furthest = await asyncio.to_thread(self._read, partitions)
        if not partitions:
            return {}
        self._inspector.assign(list(partitions))
        self._inspector.pause(*partitions)
        firsts = await self._inspector.beginning_offsets(list(partitions))
        ends = await self._inspector.end_offsets(list(partitions))
        for source, furthest in self._furthest.items():
            if furthest.offset > ends[source] or await self._is_replaced(source, firsts[source]):
                log.warning("%s:%d was deleted or cut back; reading it from its start", *source)
                await asyncio.to_thread(self._forget, furthest)
                raise ConflictError
        for source, position in self.stored.items():
            if 0 < position.offset < firsts[source]:
                lost = (position.offset, firsts[source] - 1, *source)
                log.error("Kafka deleted offsets %d to %d of %s:%d before they were read", *lost)
        return {source: max(at.offset, firsts[source]) for source, at in self.stored.items()}

    def is_history(self, record: Record) -> bool:
        return record.offset < (self.stored[record.source].history or 0)

    def is_replay(self, record: Record) -> bool:
        """Whether some group had already read the record into this database."""
        return record.offset < self._furthest[record.source].offset

    def after(self, records: Iterable[Record]) -> Positions:
        last = {record.source: record for record in records}
        return {
            source: replace(
                self.stored[source],
                offset=record.offset + 1,
                last_offset=record.offset,
                last_digest=record.digest,
            )
            for source, record in last.items()
        }

    def store(self, connection: Connection, reached: Positions) -> None:
        """Call in the transaction of the effects. It fails if another worker has stored them."""
        for source in sorted(reached):
            if not positions.advance(connection, self.stored[source], reached[source]):
                raise ConflictError

    async def _is_replaced(self, source: TopicPartition, first: int) -> bool:
        known = self._furthest[source]
        if known.last_offset is None or known.last_offset < first:
            return False
        self._inspector.seek(source, known.last_offset)
        self._inspector.resume(source)
        async with asyncio.timeout(3 * TIMEOUT):
            while await self._inspector.position(source) == known.last_offset:
                found = await self._inspector.getmany(source, timeout_ms=100, max_records=1)
        self._inspector.pause(source)
        # Compaction may have removed the record, which says nothing against the topic.
        return any(
            record.offset == known.last_offset and Record.of(record).digest != known.last_digest
            for record in found.get(source, ())
        )

    def _read(self, partitions: Collection[TopicPartition]) -> tuple[Positions, Positions]:
        with self._database.write() as connection:
            for source in sorted(partitions):
                positions.begin(connection, Position(self._group, *source))
            found = positions.of_topics(connection, {source.topic for source in partitions})
        own, furthest = {}, {}
        for position in sorted(found, key=lambda position: position.offset):
            if (source := TopicPartition(position.topic, position.partition)) in partitions:
                furthest[source] = position
                if position.group == self._group:
                    own[source] = position
        return own, furthest

    def _forget(self, furthest: Position) -> None:
        with self._database.write() as connection:
            positions.forget(connection, furthest)
