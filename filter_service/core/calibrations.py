"""Plain profiles' calibrations, stored a batch to a row so that a restart need not learn them.

They are only a cache. Each says which query it is for, so a change need not delete it.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, delete, insert, select

from filter_service.core import documents, learned, profiles
from filter_service.core.corpus import EpochModel
from filter_service.db.counters import read_counters
from filter_service.db.database import Database
from filter_service.db.schema import calibrations
from filter_service.engine.learning.plain import CALIBRATION, Calibrations
from filter_service.engine.vectors import Ints

WORTH_STORING = 10_000
"""Fewer plain profiles than this take a restart no time to learn."""

c = calibrations.c


def load(connection: Connection, model: EpochModel, numbers: Ints) -> Calibrations:
    """For these ascending profiles, and perhaps others."""
    if len(numbers) < WORTH_STORING:
        return Calibrations()
    query = select(c.entries).where(
        learned.learned_by(calibrations, model),
        c.first <= int(numbers[-1]),
        c.last >= int(numbers[0]),
    )
    stored = connection.scalars(query.order_by(c.changes))
    return Calibrations.of([np.frombuffer(each, CALIBRATION) for each in stored])


def store(database: Database, model: EpochModel, changes: int, new: list[NDArray[Any]]) -> None:
    """These batches were learned when `counters.changes` was `changes`."""
    if sum(map(len, new)) < WORTH_STORING:
        return
    key = learned.key_of(model)
    with database.write() as connection:
        counters = read_counters(connection)
        if not learned.is_current(connection, counters, model):
            return
        learned.erase_outdated(connection, counters, [calibrations])
        # By other workers, which learn the same batches.
        stored = set(connection.scalars(select(c.digest)))
        removed = profiles.stopped(connection, changes)
        for part in new:
            part = part[~np.isin(part["profile"], removed)]
            digest = documents.digest(repr(key).encode() + part.tobytes())
            if len(part) and digest not in stored:
                span = int(part["profile"].min()), int(part["profile"].max())
                row = digest, *key, changes, *span, part.tobytes()
                connection.execute(insert(calibrations).values(row))


def forget(connection: Connection, numbers: Collection[int]) -> None:
    """A hash would confirm a guess at the query of an erased profile."""
    connection.execute(delete(calibrations).where(c.first <= max(numbers), c.last >= min(numbers)))
