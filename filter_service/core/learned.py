"""The learned rows of costly profiles, stored so that a restart need not learn them again.

They are only a cache. A profile's entry is deleted with every change to it or its evidence
(`profiles.touch` and `profiles.put`), and is used only in the epoch that it was learned in.
"""

from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, Table, delete, select

from filter_service.core import documents, epochs, profiles
from filter_service.core.corpus import EpochModel
from filter_service.db.counters import Counters, read_counters
from filter_service.db.database import Database
from filter_service.db.dialects import among, append, streamed
from filter_service.db.schema import calibrations, learned_profiles
from filter_service.engine.rows import Bonus, Learned, Rows
from filter_service.engine.vectors import Ints, Vectors, offsets_of

c = learned_profiles.c
_BY_ROW = {"cuts": "<f8", "bonuses": "<f4", "lengths": "<i8", "dense": "<f4"}
_BY_ENTRY = {"terms": "<i8", "weights": "<f4", "earning": "?"}
_ARRAYS = _BY_ROW | _BY_ENTRY
"""The columns that hold a profile's rows, end to end, and the types of their items."""


def load(connection: Connection, model: EpochModel, numbers: Ints) -> Learned | None:
    """Those of these profiles that are stored as `model` learns them."""
    query = select(c.profile, c.rocchio, *c[tuple(_ARRAYS)]).where(
        learned_by(learned_profiles, model), among(connection, c.profile, numbers.tolist())
    )
    found = profiles.columns_of(streamed(connection, query), query.selected_columns.keys())
    stored, rocchio, *columns = found.values()
    if not stored:
        return None
    cuts, bonuses, lengths, dense, terms, weights, earning = (
        np.frombuffer(bytearray().join(column), form)
        for column, form in zip(columns, _ARRAYS.values(), strict=True)
    )
    vectors = Vectors(
        offsets_of(lengths), terms, weights, dense.reshape(len(cuts), -1) if len(dense) else None
    )
    owners = np.repeat(stored, [len(own) // cuts.itemsize for own in columns[0]])
    rows = Rows(owners, vectors, Bonus(bonuses, earning), cuts)
    return Learned(np.array(stored), Vectors.unpack(rocchio), rows)


def store(database: Database, model: EpochModel, changes: int, learned: Learned) -> None:
    """These were learned when `counters.changes` was `changes`. Those outdated since are left."""
    entries = {entry[0]: entry for entry in _entries(learned, model)}
    with database.write() as connection:
        counters = read_counters(connection)
        if not is_current(connection, counters, model):
            return
        by_others = select(c.profile).where(
            learned_by(learned_profiles, model), among(connection, c.profile, entries)
        )
        new = entries.keys() - connection.scalars(by_others).all()
        new -= set(profiles.changed(connection, counters, changes).tolist())
        connection.execute(delete(learned_profiles).where(among(connection, c.profile, new)))
        append(connection, learned_profiles, (entries[number] for number in sorted(new)))


def erase_outdated(
    connection: Connection,
    counters: Counters,
    tables: Iterable[Table] = (learned_profiles, calibrations),
) -> None:
    """An entry has learned from its epoch's sample, which may hold a document that is erased."""
    oldest = min(epochs.in_use(connection, counters))
    for table in tables:
        connection.execute(delete(table).where(table.c.epoch < oldest))


def is_current(connection: Connection, counters: Counters, model: EpochModel) -> bool:
    in_use = epochs.in_use(connection, counters)
    return counters.scoring == model.scoring.stored and model.epoch.number in in_use


def key_of(model: EpochModel) -> tuple[int, int]:
    """The columns `epoch` and `learner`."""
    return model.epoch.number, _learner(model.scoring.stored)


def learned_by(table: Table, model: EpochModel) -> ColumnElement[bool]:
    epoch, learner = key_of(model)
    # Adding 0 keeps the planner from the index of epochs, which nearly all entries share.
    return (table.c.epoch + 0 == epoch) & (table.c.learner == learner)


def _entries(learned: Learned, model: EpochModel) -> Iterator[tuple[Any, ...]]:
    """In the order of the table's columns."""
    owners = learned.owners
    rows = learned.rows.take(np.argsort(owners, kind="stable"))
    vectors, (bonuses, earning) = rows.weights, rows.bonus_or_zeros()
    first_rows = offsets_of(np.bincount(owners, minlength=len(learned.profiles)))
    by_row = rows.cuts, bonuses, vectors.lengths, vectors.dense_or_zeros(0)
    by_entry = vectors.terms, vectors.values, earning
    columns = (
        *map(partial(_split, first_rows), by_row, _BY_ROW.values()),
        *map(partial(_split, vectors.offsets[first_rows]), by_entry, _BY_ENTRY.values()),
    )
    key = key_of(model)
    for number, *rest in zip(
        learned.profiles.tolist(), learned.rocchio.pack(), *columns, strict=True
    ):
        yield number, *key, *rest


def _split(offsets: Ints, array: NDArray[Any], form: str) -> list[bytes]:
    array = array.astype(form, copy=False)
    return [array[start:end].tobytes() for start, end in pairwise(offsets.tolist())]


@cache
def _learner(scoring: str | None) -> int:
    """Another release, or other settings, may learn other rows from the same votes."""
    from importlib.metadata import version

    return documents.digest(f"{version('filter-service')} {scoring}".encode())
