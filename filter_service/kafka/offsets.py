"""Consumer offsets, stored in the database in the same transaction as the records' effects."""

import asyncio
import logging
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, replace

from aiokafka import AIOKafkaConsumer, TopicPartition
from sqlalchemy import Connection, bindparam, delete, select, update

from filter_service.db.database import ConflictError, Database, in_thread
from filter_service.db.dialects import among, upsert
from filter_service.db.schema import kafka_offsets
from filter_service.kafka.clients import TIMEOUT
from filter_service.kafka.records import Record

log = logging.getLogger(__name__)

c = kafka_offsets.c

_ADVANCE = update(kafka_offsets).where(
    *(c[name] == bindparam(f"old_{name}") for name in ("group", "topic", "partition", "offset"))
)


@dataclass(frozen=True)
class Position:
    group: str
    topic: str
    partition: int
    offset: int = 0
    """The next one to read."""
    last_offset: int | None = None
    last_digest: int | None = None
    """The last record read. Another record in its place shows that the topic was made anew."""
    history: int | None = None
    """Documents below this offset raise no alerts."""


Positions = dict[TopicPartition, Position]


class OffsetStore:
    """The positions of one worker's partitions: its group's, and the furthest of any group."""

    def __init__(self, database: Database, group: str, inspector: AIOKafkaConsumer) -> None:
        self._database = database
        self._group = group
        self._inspector = inspector
        self.stored: Positions = {}
        self._furthest: Positions = {}

    async def load(self, partitions: Collection[TopicPartition]) -> dict[TopicPartition, int]:
        """Read the stored positions, and return the offset to seek to in each partition."""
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
                await in_thread(self._database.write, _forget, furthest)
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
        """Return the positions that follow these records."""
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
        """Compare-and-set the positions, in the transaction of the effects."""
        for source in sorted(reached):
            if not _advance(connection, self.stored[source], reached[source]):
                raise ConflictError

    async def _is_replaced(self, source: TopicPartition, first: int) -> bool:
        """Whether the last record read has changed, as when the topic was deleted and made anew."""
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
                begin(connection, Position(self._group, *source))
            found = of_topics(connection, {source.topic for source in partitions})
        own, furthest = {}, {}
        for position in sorted(found, key=lambda position: position.offset):
            if (source := TopicPartition(position.topic, position.partition)) in partitions:
                furthest[source] = position
                if position.group == self._group:
                    own[source] = position
        return own, furthest


def of_topics(connection: Connection, topics: Iterable[str]) -> list[Position]:
    """Return the positions of every group."""
    query = select(kafka_offsets).where(among(connection, c.topic, topics))
    return [Position(*row) for row in connection.execute(query)]


def begin(connection: Connection, position: Position) -> None:
    """Store a position unless its group has one for the partition."""
    connection.execute(upsert(connection, kafka_offsets).on_conflict_do_nothing(), asdict(position))


def mark_history(connection: Connection, group: str, topic: str, ends: dict[int, int]) -> bool:
    """Set where the backlog ends, or return False if the group has done so before."""
    of_group = (c.group == group) & (c.topic == topic)
    if connection.scalar(select(c.history).where(of_group, c.history.is_not(None))) is not None:
        return False
    for partition, end in ends.items():
        begin(connection, Position(group, topic, partition))
        row = update(kafka_offsets).where(of_group, c.partition == partition)
        connection.execute(row.values(history=end))
    return True


def _advance(connection: Connection, old: Position, new: Position) -> bool:
    values = {f"old_{name}": value for name, value in vars(old).items()}
    values |= {"offset": new.offset, "last_offset": new.last_offset, "last_digest": new.last_digest}
    return connection.execute(_ADVANCE, values).rowcount == 1


def _forget(connection: Connection, furthest: Position) -> None:
    """Drop every group's position in a partition, unless someone has moved on from this one."""
    if _advance(connection, furthest, furthest):
        same = (c.topic == furthest.topic) & (c.partition == furthest.partition)
        connection.execute(delete(kafka_offsets).where(same))
