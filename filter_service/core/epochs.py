"""Stored statistics: the epochs in use, and a checkpoint of the running counts."""

import numpy as np
from sqlalchemy import Connection, delete, func, insert, select, update

from filter_service.core import documents, profiles
from filter_service.db.counters import Counters, read_counters
from filter_service.db.schema import checkpoints, epochs, expired_alerts
from filter_service.engine.epoch import SAMPLE_SIZE, Epoch, choose_sample, next_epoch_at
from filter_service.engine.rollout import AT_ONCE, Rollout
from filter_service.engine.statistics import FrozenStatistics, Statistics
from filter_service.engine.vectors import Ints, Vectors

c = epochs.c


class RunningStatistics:
    """The stored checkpoint, plus the documents since. For one thread at a time."""

    def __init__(self) -> None:
        self.statistics = Statistics()
        self.seq = 0
        """The last document that is counted."""

    def catch_up(self, connection: Connection, counters: Counters) -> Statistics:
        if self.seq < counters.checkpoint:
            packed = connection.execute(select(checkpoints.c.statistics)).scalar_one()
            self.statistics, self.seq = Statistics.unpack(packed), counters.checkpoint
        if self.seq < counters.documents:
            # Read in full first, so that a failed read leaves nothing half counted.
            for counts in list(documents.counted_after(connection, self.seq)):
                self.statistics.add(counts)
            self.seq = counters.documents
        return self.statistics


def save_checkpoint(connection: Connection, counters: Counters, statistics: Statistics) -> bytes:
    """`statistics` must count every stored document."""
    packed = statistics.pack()
    counters.checkpoint = counters.documents
    connection.execute(delete(checkpoints))
    connection.execute(insert(checkpoints).values(seq=counters.checkpoint, statistics=packed))
    return packed


def load_epoch(connection: Connection, number: int) -> Epoch:
    row = connection.execute(select(epochs).where(c.number == number)).first()
    if row is None:
        return Epoch.of(0, np.empty(0, np.int64), Vectors.of([]))
    seqs, sample = documents.counts(connection, np.frombuffer(row.sample, "<i8").tolist())
    return Epoch(number, FrozenStatistics.unpack(row.statistics), seqs, sample)


def load_rollout(connection: Connection, counters: Counters) -> Rollout:
    return Rollout.unpack(connection.scalar(select(c.rollout).where(c.number == counters.epoch)))


def in_use(connection: Connection, counters: Counters) -> list[int]:
    """The current epoch's number, after the previous one's while profiles are still in that."""
    waiting = load_rollout(connection, counters).waiting(counters.documents)
    return [counters.epoch - 1, counters.epoch] if waiting else [counters.epoch]


def begin_epoch(
    connection: Connection, counters: Counters, statistics: Statistics, *, at_once: bool = False
) -> None:
    """Unless `at_once`, profiles that take long to learn move to it in steps."""
    drawn = _next_sample(connection, counters.documents)
    sample = documents.counted(connection, drawn.tolist())
    rollout = AT_ONCE
    if counters.epoch and not at_once:
        length = next_epoch_at(statistics.documents) - statistics.documents
        costs = profiles.learning_costs(connection, counters)
        rollout = Rollout.plan(costs, counters.documents, length)
    in_steps = bool(rollout.waiting(counters.documents))
    counters.epoch += 1
    connection.execute(delete(epochs).where(c.number < counters.epoch - in_steps))
    connection.execute(
        insert(epochs).values(
            number=counters.epoch,
            sample=np.array(sample, "<i8").tobytes(),
            statistics=save_checkpoint(connection, counters, statistics),
            rollout=rollout.pack() if in_steps else None,
        )
    )


def sampled(connection: Connection) -> Ints:
    """The documents that profiles are learned against, ascending."""
    numbers = in_use(connection, read_counters(connection))
    samples = connection.scalars(select(c.sample).where(c.number.in_(numbers)))
    return np.unique(np.frombuffer(b"".join(samples), "<i8"))


def drop_from_sample(connection: Connection, counters: Counters, seqs: list[int]) -> None:
    """Take documents out. That starts an epoch, which every profile moves to at once."""
    if np.isin(seqs, sampled(connection)).any():
        connection.execute(delete(epochs).where(c.number < counters.epoch))
        sample = np.frombuffer(connection.execute(select(c.sample)).scalar_one(), "<i8")
        counters.epoch += 1
        kept = sample[~np.isin(sample, seqs)].tobytes()
        connection.execute(update(epochs).values(number=counters.epoch, sample=kept, rollout=None))


def _next_sample(connection: Connection, last: int) -> Ints:
    """Draw from the public documents that have not expired. Top up from the current sample."""
    floor = connection.scalar(select(func.max(expired_alerts.c.document))) or 0
    public = np.setdiff1d(np.arange(floor, last) + 1, documents.private(connection), True)
    current, drawn = sampled(connection), public[choose_sample(len(public)) - 1]
    return np.concatenate([current[current <= floor][::-1][: SAMPLE_SIZE - len(drawn)], drawn])
