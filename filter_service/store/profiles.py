"""Profiles: their definitions, and the analysed form that the engine loads."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np
import orjson
from sqlalchemy import Connection, Row, delete, exists, func, select, update

from filter_service.engine.learning import ALL, ProfileBatch
from filter_service.engine.vectors import Flags, Ints, Vectors
from filter_service.errors import NotFoundError
from filter_service.model import Profile
from filter_service.store import owners
from filter_service.store.counters import Counters
from filter_service.store.schema import profiles, votes
from filter_service.store.sql import among, append, storable, tuples

c = profiles.c
RULE_ALONE = -1.0
"""The stored threshold of a profile that gets whatever satisfies its rule."""

_subscribed = c.definition.is_not(None)


class _Stored(NamedTuple):
    """The columns that the engine loads: one row's values, or a batch's."""

    number: Any
    owner: Any
    name: Any
    voted: Any
    since: Any
    threshold: Any
    sensitivity: Any
    pseudo_feedback: Any
    metadata: Any
    query: Any
    rule: Any
    examples: Any


_LOAD = select(*(c[name] for name in _Stored._fields)).where(c.active).order_by(c.number)


class Loaded(NamedTuple):
    """A batch of profiles, by column."""

    interests: ProfileBatch
    """Without evidence."""
    names: Sequence[str]
    owners: Sequence[int]
    metadata: Sequence[str | None]
    rules: Sequence[bytes | None]
    has_evidence: Flags
    rows_with_evidence: Sequence[_Stored]


class Analysed(NamedTuple):
    """The columns that follow from a profile's definition."""

    name: str
    active: bool
    threshold: float | None
    sensitivity: float
    pseudo_feedback: bool
    metadata: str | None
    query: bytes
    rule: bytes | None
    examples: bytes | None
    definition: str


def put(connection: Connection, counters: Counters, owner: str, batch: Iterable[Analysed]) -> None:
    """Add or replace. A name keeps its number, and with that its votes and alerts."""
    owner_id = owners.ensure(connection, owner)
    wanted = {profile.name: profile for profile in batch}
    query = select(c.name, c.number, c.voted, c.since, c.definition).where(
        c.owner == owner_id, among(connection, c.name, wanted)
    )
    stored = {row[0]: row[1:] for row in connection.execute(query)}
    replaced, rows = [], []
    for name, profile in wanted.items():
        if name not in stored:
            counters.profiles += 1
            number, voted, since = counters.profiles, False, counters.documents
        else:
            number, voted, since, definition = stored[name]
            replaced.append(number)
            since = since if definition else counters.documents
        change = counters.changes + 1
        rows.append((number, owner_id, name, change, profile.active, voted, since, *profile[2:]))
    counters.changes += 1
    connection.execute(delete(profiles).where(among(connection, c.number, replaced)))
    append(connection, profiles, rows)


def remove(connection: Connection, counters: Counters, numbers: list[int], erase: bool) -> None:
    connection.execute(delete(votes).where(among(connection, votes.c.profile, numbers)))
    cleared = ["query", "rule", "examples", "definition", *(["name", "metadata"] if erase else [])]
    touch(connection, counters, numbers, active=False, **dict.fromkeys(cleared))


def touch(
    connection: Connection, counters: Counters, numbers: Iterable[int], **values: object
) -> None:
    """Have every process derive these profiles again."""
    counters.changes += 1
    voted = exists().where(votes.c.profile == c.number)
    touched = update(profiles).where(among(connection, c.number, numbers))
    connection.execute(touched.values(change=counters.changes, voted=voted, **values))


def numbers(
    connection: Connection, owner: str, names: Iterable[str], *, unsubscribed: bool = False
) -> dict[str, int]:
    query = select(c.name, c.number).where(
        c.owner == owners.id_of(owner), among(connection, c.name, map(storable, names))
    )
    rows = connection.execute(query if unsubscribed else query.where(_subscribed))
    return dict(rows.all())


def get(connection: Connection, owner: str, name: str) -> Row[Any]:
    query = select(profiles).where(c.owner == owners.id_of(owner), c.name == storable(name))
    row = connection.execute(query.where(_subscribed)).first()
    if row is None:
        raise NotFoundError(f"no profile has the id {name!r}")
    return row


def changed(connection: Connection, counters: Counters, after: int) -> Ints:
    """The numbers of the profiles that changed after a count, ascending."""
    if not after:
        return np.arange(1, counters.profiles + 1)
    found = tuples(connection, select(c.number).where(c.change > after))
    return np.sort(np.array(found, np.int64).ravel())


def load(connection: Connection, numbers: Ints) -> Loaded:
    """The active ones among these ascending numbers."""
    first, last = int(numbers[0]), int(numbers[-1])
    wanted = (
        c.number.between(first, last)
        if last - first < len(numbers)
        else among(connection, c.number, numbers.tolist())
    )
    rows = tuples(connection, _LOAD.where(wanted))
    values, width = list(chain.from_iterable(rows)), len(_Stored._fields)
    columns = _Stored._make(values[first::width] for first in range(width))
    thresholds = np.array(columns.threshold, np.float64)  # None becomes nan, which is AUTO
    thresholds[thresholds == RULE_ALONE] = ALL
    interests = ProfileBatch(
        np.array(columns.number, np.int64),
        Vectors.unpack(columns.query),
        thresholds,
        np.array(columns.sensitivity, np.float64),
        np.array(columns.pseudo_feedback, np.bool_),
        {},
    )
    has_evidence = np.array(columns.voted, np.bool_) | np.array(columns.examples, object).astype(
        bool
    )
    with_evidence = list(map(_Stored._make, compress(rows, has_evidence.tolist())))
    return Loaded(
        interests, columns.name, columns.owner, columns.metadata, columns.rule,
        has_evidence, with_evidence,
    )  # fmt: skip


def stopped(connection: Connection, after: int) -> list[int]:
    """The profiles that were paused or removed after a count."""
    return list(connection.scalars(select(c.number).where(c.change > after, ~c.active)))


def count(connection: Connection, owner: str | None) -> int:
    query = select(func.count()).where(_subscribed)
    if owner is not None:
        query = query.where(c.owner == owners.id_of(owner))
    return connection.execute(query).scalar_one()


def page(
    connection: Connection, owner: str, after: str | None, size: int, mentions: Iterable[str]
) -> list[Profile]:
    """In the order of their ids. Only those whose metadata has each of `mentions` in its JSON."""
    query = select(c.definition).where(c.owner == owners.id_of(owner), _subscribed)
    if after is not None:
        query = query.where(c.name > storable(after))
    for mention in mentions:
        escaped = orjson.dumps(storable(mention)).decode()[1:-1]
        query = query.where(c.metadata.contains(escaped, autoescape=True))
    definitions = connection.scalars(query.order_by(c.name).limit(size))
    return [Profile.model_validate_json(definition) for definition in definitions]


def pack_metadata(metadata: Mapping[str, Any]) -> str | None:
    return orjson.dumps(metadata).decode() if metadata else None


def unpack_metadata(stored: str | None) -> dict[str, Any]:
    return orjson.loads(stored) if stored else {}
