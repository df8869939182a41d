"""Stored statistics: the current epoch, and a checkpoint of the running counts."""

import numpy as np
from sqlalchemy import Connection, delete, func, insert, select, update

from filter_service.core import documents
from filter_service.db.counters import Counters
from filter_service.db.schema import checkpoints, epochs, expired_alerts
from filter_service.engine.epoch import SAMPLE_SIZE, Epoch, choose_sample
from filter_service.engine.statistics import Statistics
from filter_service.engine.vectors import Ints, Vectors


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


def load_epoch(connection: Connection) -> Epoch:
    row = connection.execute(select(epochs)).first()
    if row is None:
        return Epoch(0, Statistics(), np.empty(0, np.int64), Vectors.of([]))
    seqs, sample = documents.counts(connection, sampled(connection).tolist())
    return Epoch(row.number, Statistics.unpack(row.statistics), seqs, sample)


def begin_epoch(connection: Connection, counters: Counters, statistics: Statistics) -> None:
    drawn = _next_sample(connection, counters.documents)
    sample = documents.first_versions(connection, drawn.tolist())
    counters.epoch += 1
    connection.execute(delete(epochs))
    connection.execute(
        insert(epochs).values(
            number=counters.epoch,
            sample=np.array(sample, "<i8").tobytes(),
            statistics=save_checkpoint(connection, counters, statistics),
        )
    )


def sampled(connection: Connection) -> Ints:
    return np.frombuffer(connection.scalar(select(epochs.c.sample)) or b"", "<i8")


def drop_from_sample(connection: Connection, counters: Counters, seq: int) -> None:
    """Take out an erased document. That starts an epoch, so that every profile is learned again."""
    sample = sampled(connection)
    if seq in sample:
        counters.epoch += 1
        kept = sample[sample != seq].astype("<i8").tobytes()
        connection.execute(update(epochs).values(number=counters.epoch, sample=kept))


def _next_sample(connection: Connection, last: int) -> Ints:
    """Draw from the documents that have not expired, and top up from the current sample."""
    floor = connection.scalar(select(func.max(expired_alerts.c.document))) or 0
    current, drawn = sampled(connection), floor + choose_sample(last - floor)
    return np.concatenate([current[current <= floor][::-1][: SAMPLE_SIZE - len(drawn)], drawn])
