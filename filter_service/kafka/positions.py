"""How far each consumer group has read, stored with the effects of what it read."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass

from sqlalchemy import Connection, bindparam, delete, select, update

from filter_service.db.dialects import among, upsert
from filter_service.db.schema import kafka_offsets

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


def of_topics(connection: Connection, topics: Iterable[str]) -> list[Position]:
    """Those of every group."""
    query = select(kafka_offsets).where(among(connection, c.topic, topics))
    return [Position(*row) for row in connection.execute(query)]


def begin(connection: Connection, position: Position) -> None:
    """Store a position unless its group has one for the partition."""
    connection.execute(upsert(connection, kafka_offsets).on_conflict_do_nothing(), asdict(position))


def advance(connection: Connection, old: Position, new: Position) -> bool:
    """Compare and set: false if the stored position is no longer `old`."""
    values = {f"old_{name}": value for name, value in vars(old).items()}
    values |= {"offset": new.offset, "last_offset": new.last_offset, "last_digest": new.last_digest}
    return connection.execute(_ADVANCE, values).rowcount == 1


def forget(connection: Connection, furthest: Position) -> None:
    """Drop every group's position in a partition, unless someone has moved on from this one."""
    if advance(connection, furthest, furthest):
        same = (c.topic == furthest.topic) & (c.partition == furthest.partition)
        connection.execute(delete(kafka_offsets).where(same))


def mark_history(connection: Connection, group: str, topic: str, ends: dict[int, int]) -> bool:
    """Set where the backlog ends. False if the group has done so before."""
    mine = (c.group == group) & (c.topic == topic)
    if connection.scalar(select(c.history).where(mine, c.history.is_not(None))) is not None:
        return False
    for partition, end in ends.items():
        begin(connection, Position(group, topic, partition))
        row = update(kafka_offsets).where(mine, c.partition == partition)
        connection.execute(row.values(history=end))
    return True
