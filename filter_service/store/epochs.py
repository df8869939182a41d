"""Stored statistics: the current epoch, and a checkpoint of the running counts."""

import numpy as np
from sqlalchemy import Connection, delete, insert, select, update

from filter_service.engine.epoch import Epoch
from filter_service.engine.statistics import Statistics
from filter_service.engine.vectors import Ints, Vectors
from filter_service.store import documents
from filter_service.store.counters import Counters
from filter_service.store.retention import next_sample
from filter_service.store.schema import checkpoints, epochs


def load_epoch(connection: Connection) -> Epoch:
    row = connection.execute(select(epochs)).first()
    if row is None:
        return Epoch(0, Statistics(), np.empty(0, np.int64), Vectors.of([]))
    sampled, sample = documents.counts(connection, _seqs(row.sample).tolist())
    return Epoch(row.number, Statistics.unpack(row.statistics), sampled, sample)


def begin_epoch(connection: Connection, counters: Counters, statistics: Statistics) -> None:
    drawn = next_sample(connection, counters.documents, sampled(connection))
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
    return _seqs(connection.scalar(select(epochs.c.sample)) or b"")


def drop_from_sample(connection: Connection, counters: Counters, seq: int) -> None:
    """A changed sample is a new epoch, so that every process derives its profiles again."""
    sample = sampled(connection)
    if seq in sample:
        counters.epoch += 1
        kept = sample[sample != seq].astype("<i8").tobytes()
        connection.execute(update(epochs).values(number=counters.epoch, sample=kept))


def load_checkpoint(connection: Connection) -> Statistics:
    return Statistics.unpack(connection.execute(select(checkpoints.c.statistics)).scalar_one())


def save_checkpoint(connection: Connection, counters: Counters, statistics: Statistics) -> bytes:
    """`statistics` must count every stored document."""
    packed = statistics.pack()
    counters.checkpoint = counters.documents
    connection.execute(delete(checkpoints))
    connection.execute(insert(checkpoints).values(seq=counters.checkpoint, statistics=packed))
    return packed


def _seqs(stored: bytes) -> Ints:
    return np.frombuffer(stored, "<i8")
