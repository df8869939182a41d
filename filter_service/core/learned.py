"""The learned rows of costly profiles, stored so that a restart need not learn them again.

They are only a cache. A profile's entry is deleted with every change to it or its evidence
(`profiles.touch` and `profiles.put`), and is used only in the epoch that it was learned in.
"""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, delete, select

from filter_service.core import documents, epochs, profiles
from filter_service.core.corpus import EpochModel
from filter_service.db.counters import Counters, read_counters
from filter_service.db.database import Database
from filter_service.db.dialects import among, append, tuples
from filter_service.db.schema import learned_profiles
from filter_service.engine.rows import Learned, Rows
from filter_service.engine.vectors import Ints, Vectors, offsets_of

BATCH = 1024

c = learned_profiles.c
_ARRAYS = {
    **{"cuts": "<f8", "lengths": "<i8", "dense": "<f4"},
    **{"terms": "<i8", "weights": "<f4", "bonus": "<f4"},
}
"""The columns that hold a profile's rows, end to end."""


def load(connection: Connection, model: EpochModel, numbers: Ints) -> Learned | None:
    """Those of these profiles that are stored as `model` learns them."""
    query = select(c.profile, c.rocchio, *c[tuple(_ARRAYS)]).where(
        _learned_by(model), among(connection, c.profile, numbers.tolist())
    )
    if not (found := tuples(connection, query)):
        return None
    stored, rocchio, *columns = zip(*found, strict=True)
    cuts, lengths, dense, terms, weights, bonus = (
        np.frombuffer(bytearray().join(column), form)
        for column, form in zip(columns, _ARRAYS.values(), strict=True)
    )
    vectors = Vectors(
        offsets_of(lengths), terms, weights, dense.reshape(len(cuts), -1) if len(dense) else None
    )
    owners = np.repeat(stored, [len(own) // cuts.itemsize for own in columns[0]])
    return Learned(np.array(stored), Vectors.unpack(rocchio), Rows(owners, vectors, bonus, cuts))


def store(database: Database, model: EpochModel, changes: int, learned: Learned) -> None:
    """These were learned when `counters.changes` was `changes`. Those outdated since are left."""
    for first in range(0, len(learned.profiles), BATCH):
        part = learned.take(np.arange(first, min(first + BATCH, len(learned.profiles))))
        entries = {entry[0]: entry for entry in _entries(part, model)}
        with database.write() as connection:
            counters = read_counters(connection)
            in_use = epochs.in_use(connection, counters)
            if counters.scoring != model.scoring.stored or model.epoch.number not in in_use:
                return
            by_others = select(c.profile).where(
                _learned_by(model), among(connection, c.profile, entries)
            )
            new = entries.keys() - connection.scalars(by_others).all()
            new -= set(profiles.changed(connection, counters, changes).tolist())
            connection.execute(delete(learned_profiles).where(among(connection, c.profile, new)))
            append(connection, learned_profiles, (entries[number] for number in sorted(new)))


def erase_outdated(connection: Connection, counters: Counters) -> None:
    """An entry has learned from its epoch's sample, which may hold a document that is erased."""
    oldest = min(epochs.in_use(connection, counters), default=0)
    connection.execute(delete(learned_profiles).where(c.epoch < oldest))


def _entries(learned: Learned, model: EpochModel) -> Iterator[tuple[Any, ...]]:
    """In the order of the table's columns."""
    owners = learned.owners
    rows = learned.rows.take(np.argsort(owners, kind="stable"))
    vectors, by_row = rows.weights, offsets_of(np.bincount(owners, minlength=len(learned.profiles)))
    arrays = [
        *((array, by_row) for array in (rows.cuts, vectors.lengths, vectors.dense_or_zeros(0))),
        *(
            (array, vectors.offsets[by_row])
            for array in (vectors.terms, vectors.values, rows.bonus_or_zeros())
        ),
    ]
    columns = (_split(*each, form) for each, form in zip(arrays, _ARRAYS.values(), strict=True))
    key = model.epoch.number, _learner(model.scoring.stored)
    for number, *rest in zip(
        learned.profiles.tolist(), learned.rocchio.pack(), *columns, strict=True
    ):
        yield number, *key, *rest


def _split(array: NDArray[Any], offsets: Ints, form: str) -> list[bytes]:
    array = array.astype(form, copy=False)
    return [array[start:end].tobytes() for start, end in pairwise(offsets.tolist())]


def _learned_by(model: EpochModel) -> ColumnElement[bool]:
    # Adding 0 keeps the planner from the index of epochs, which nearly all entries share.
    return (c.epoch + 0 == model.epoch.number) & (c.learner == _learner(model.scoring.stored))


@cache
def _learner(scoring: str | None) -> int:
    """Another release, or other settings, may learn other rows from the same votes."""
    from importlib.metadata import version

    return documents.digest(f"{version('filter-service')} {scoring}".encode())
