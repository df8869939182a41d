"""Stored profiles: their definitions, and the analysed form that the engine learns from.

A profile's id is its `name` here. It also has a `number`, by which votes and alerts refer to it.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np
import orjson
from sqlalchemy import ColumnElement, Connection, case, delete, exists, func, select, update

from filter_service.core import alert_options, judged, metadata_index, owners, timeline, verdicts
from filter_service.db.counters import Counters
from filter_service.db.dialects import among, append, storable, streamed, tuples
from filter_service.db.schema import has_extras, learned_profiles, profiles, votes
from filter_service.engine.learning import ALL, MAX_VOTES, ProfileBatch
from filter_service.engine.rollout import EXTRA_COST, VOTE_COST
from filter_service.engine.vectors import Ints, Vectors
from filter_service.errors import InputError, NotFoundError
from filter_service.model import Profile

c = profiles.c
RULE_ALONE = -1.0
"""The stored threshold of a profile that gets whatever satisfies its rule."""
_SMALL = 256

is_subscribed = c.definition.is_not(None)


class AnalysedProfile(NamedTuple):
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
    alternatives: str | None
    alert_options: str | None
    """For the table of that name."""
    judge: str | None

    def as_draft(self) -> "StoredProfile":
        """As if it had been stored before any document, under no number."""
        given = self._asdict() | {"number": 0, "owner": 0, "voted": False, "since": 0}
        return StoredProfile._make(given[name] for name in StoredProfile._fields)


class StoredProfile(NamedTuple):
    """The columns that matching needs."""

    number: int
    owner: int
    name: str
    voted: bool
    since: int
    threshold: float | None
    sensitivity: float
    pseudo_feedback: bool
    metadata: str | None
    query: bytes
    rule: bytes | None
    examples: bytes | None
    alternatives: str | None


Columns = dict[str, list[Any]]
"""Rows of the table, turned on their side."""

PLAIN, COSTLY, LIST = range(3)
"""A profile is learned from its query alone, from documents too, or an alternative at a time."""

_STORED = select(*c[StoredProfile._fields])
_has_documents = c.pseudo_feedback | c.examples.is_not(None)
_kind = case((c.alternatives.is_not(None), LIST), (c.voted | _has_documents, COSTLY), else_=PLAIN)
_OUTLINES = select(
    *c["number", "owner", "name", "threshold", "sensitivity", "metadata", "query", "rule"],
    _kind.label("kind"),
)


def put(
    connection: Connection, counters: Counters, owner_id: int, batch: Iterable[AnalysedProfile]
) -> None:
    """Add or replace. A replaced profile keeps its number, and with that its votes and alerts."""
    wanted = {profile.name: profile for profile in batch}
    query = select(c.name, c.number, c.voted, c.since, c.definition, c.timeline).where(
        c.owner == owner_id, among(connection, c.name, wanted)
    )
    stored = {row[0]: row[1:] for row in connection.execute(query)}
    for name in [name for name, (*_, old, _) in stored.items() if old is None]:
        _give_up_name(connection, stored.pop(name)[0], name)
    counters.changes += 1
    replaced, rows, numbered = [], [], {}
    for name, profile in wanted.items():
        number, voted, since, old, events = stored.get(name) or (0, False, 0, None, None)
        if number:
            replaced.append(number)
        else:
            number = counters.profiles = counters.profiles + 1
        state = counters.changes, profile.active, voted, since if old else counters.documents
        events = timeline.extended(events, old, profile.definition, counters.documents)
        rows.append((number, owner_id, name, *state, *profile[2:-2], events, None))
        numbered[number] = profile
    if replaced:
        connection.execute(delete(profiles).where(among(connection, c.number, replaced)))
        _forget_learned(connection, replaced)
        forget_labels(connection, replaced)
    append(connection, profiles, rows)
    metadata_index.add(connection, owner_id, ((n, each.metadata) for n, each in numbered.items()))
    alert_options.add(connection, ((n, each.alert_options) for n, each in numbered.items()))
    judged.put(connection, {n: each.judge for n, each in numbered.items()}, replaced)


def forget_labels(connection: Connection, numbers: Collection[int]) -> None:
    """Delete what other tables hold of profiles for their alerts, which outlive them."""
    metadata_index.forget(connection, numbers)
    alert_options.forget(connection, numbers)


def rename(connection: Connection, owner: str, old: str, new: str) -> None:
    """Everything else refers to the number. Follow this with `put`, which tells other processes."""
    if numbers(connection, owner, [new]):
        raise name_in_use(new)
    for removed in numbers(connection, owner, [new], unsubscribed=True).values():
        _give_up_name(connection, removed, new)
    named = c.owner == owners.id_of(owner), c.name == storable(old)
    connection.execute(update(profiles).where(*named).values(name=new))


def name_in_use(name: str) -> InputError:
    return InputError(f"you already have a profile named {name!r}")


def _give_up_name(connection: Connection, number: int, name: str) -> None:
    """A removed profile keeps its alerts and metadata apart from a new one with its id."""
    names = {"name": f"{name:.160} (removed, {number})", "former_name": name}
    connection.execute(update(profiles).where(c.number == number).values(names))


def touch(
    connection: Connection, counters: Counters, numbers: Iterable[int], **values: object
) -> None:
    """Have every process learn these profiles again."""
    counters.changes += 1
    numbers = list(numbers)
    _forget_learned(connection, numbers)
    voted = exists().where(votes.c.profile == c.number) | verdicts.has_any(c.number)
    touched = update(profiles).where(among(connection, c.number, numbers))
    connection.execute(touched.values(change=counters.changes, voted=voted, **values))


def _forget_learned(connection: Connection, numbers: list[int]) -> None:
    own = among(connection, learned_profiles.c.profile, numbers)
    connection.execute(delete(learned_profiles).where(own))


def numbers(
    connection: Connection, owner: str, names: Iterable[str], *, unsubscribed: bool = False
) -> dict[str, int]:
    query = select(c.name, c.number).where(
        c.owner == owners.id_of(owner), among(connection, c.name, map(storable, names))
    )
    return dict(connection.execute(query if unsubscribed else query.where(is_subscribed)).all())


def unused_name(connection: Connection, owner: str, stem: str, separator: str) -> str:
    """The stem, numbered if the owner has or had a profile of that name."""
    names = chain([stem], (f"{stem}{separator}{number}" for number in count(2)))
    return next(name for name in names if not numbers(connection, owner, [name], unsubscribed=True))


def get(connection: Connection, owner: str, name: str) -> StoredProfile:
    return StoredProfile(*_one(connection, owner, name, *_STORED.selected_columns))


def definition(connection: Connection, owner: str, name: str) -> Profile:
    return Profile.model_validate_json(_one(connection, owner, name, c.definition)[0])


def timeline_of(connection: Connection, owner: str, name: str) -> str | None:
    events: str | None = _one(connection, owner, name, c.timeline)[0]
    return events


def changed(connection: Connection, counters: Counters, after: int) -> Ints:
    """The numbers of the profiles that changed after a count, ascending."""
    if not after:
        return np.arange(1, counters.profiles + 1)
    found = tuples(connection, select(c.number).where(c.change > after))
    return np.sort(np.array(found, np.int64).ravel())


def learning_costs(connection: Connection, counters: Counters) -> Ints:
    """By number, roughly how much work each profile is to learn."""
    costs = np.ones(counters.profiles + 1, np.int64)
    for voter in votes.c.profile, verdicts.c.profile:
        cast = tuples(connection, select(voter, func.count()).group_by(voter))
        voters, counts = np.array(cast, np.int64).reshape(-1, 2).T
        costs[voters] += VOTE_COST * np.minimum(counts, MAX_VOTES)
    costs[np.array(tuples(connection, select(c.number).where(has_extras)), np.int64)] += EXTRA_COST
    return costs


def stopped(connection: Connection, after: int) -> list[int]:
    """The profiles that were paused or removed after a count."""
    return list(connection.scalars(select(c.number).where(c.change > after, ~c.active)))


def since_of(connection: Connection, numbers: Iterable[int]) -> dict[int, int]:
    """By number, the last document before each profile was subscribed."""
    query = select(c.number, c.since).where(among(connection, c.number, numbers))
    return dict(tuples(connection, query))


def outlines(connection: Connection, numbers: Ints) -> Columns:
    """Of those that are active, among these ascending numbers. Each column read costs much.

    They are enough for a `PLAIN` profile. The others also need `load`.
    """
    first, last = int(numbers[0]), int(numbers[-1])
    wanted = (
        c.number.between(first, last)
        if last - first < len(numbers)
        else among(connection, c.number, numbers.tolist())
    )
    rows = streamed(connection, _OUTLINES.where(wanted, c.active).order_by(c.number))
    return columns_of(rows, _OUTLINES.selected_columns.keys())


def load(connection: Connection, numbers: Ints) -> list[StoredProfile]:
    query = _STORED.where(among(connection, c.number, numbers.tolist())).order_by(c.number)
    return list(map(StoredProfile._make, tuples(connection, query)))


def columns_of(
    rows: Iterable[tuple[Any, ...]], names: Sequence[str] = StoredProfile._fields
) -> Columns:
    values = list(chain.from_iterable(rows))
    return {name: values[first :: len(names)] for first, name in enumerate(names)}


def batch_of(columns: Columns) -> ProfileBatch:
    """Without the evidence of votes and examples, which `judgments.with_evidence` adds.

    From `outlines` it is also without pseudo-relevance feedback.
    """
    thresholds = np.array(columns["threshold"], np.float64)  # None becomes nan, which is AUTO
    thresholds[thresholds == RULE_ALONE] = ALL
    return ProfileBatch(
        profiles=np.array(columns["number"], np.int64),
        queries=Vectors.unpack(columns["query"]),
        thresholds=thresholds,
        sensitivities=np.array(columns["sensitivity"], np.float64),
        pseudo_feedback=np.array(
            columns.get("pseudo_feedback", np.zeros(len(thresholds))), np.bool_
        ),
        evidence={},
    )


def total(connection: Connection, owner: str | None) -> int:
    query = select(func.count()).where(is_subscribed)
    if owner is not None:
        query = query.where(c.owner == owners.id_of(owner))
    return connection.execute(query).scalar_one()


def page(connection: Connection, owner: str, after: str | None, size: int) -> list[tuple[str, str]]:
    """Ids and definitions, in order."""
    query = select(c.name, c.definition).where(c.owner == owners.id_of(owner), is_subscribed)
    if after is not None:
        query = query.where(c.name > storable(after))
    return tuples(connection, query.order_by(c.name).limit(size))


def names_with(connection: Connection, owner: str, metadata: Mapping[str, object]) -> list[str]:
    """The ids of the profiles with this metadata, in order, also of those that were removed."""
    named = select(c.name).where(c.name.is_not(None))
    if not metadata:
        return sorted(connection.scalars(named.where(c.owner == owners.id_of(owner))))
    found = metadata_index.having(connection, owners.find(connection, owner), metadata)
    return sorted(connection.scalars(named.where(among(connection, c.number, found))))


def definitions(connection: Connection, owner: str, names: Iterable[str]) -> list[tuple[str, str]]:
    """As `page`, of those of these ids that are subscribed."""
    own = c.owner == owners.id_of(owner), among(connection, c.name, names), is_subscribed
    return sorted(tuples(connection, select(c.name, c.definition).where(*own)))


def in_json(text: str) -> str:
    """As it stands within a stored definition's strings."""
    return orjson.dumps(storable(text)).decode()[1:-1]


def former(connection: Connection, owner: str) -> dict[str, dict[str, Any]]:
    """By id, the metadata of the profiles that were unsubscribed but not erased."""
    query = select(c.name, c.metadata).where(
        c.owner == owners.id_of(owner), c.name.is_not(None), ~is_subscribed
    )
    rows = connection.execute(query.order_by(c.name))
    return {name: unpack_metadata(metadata) for name, metadata in rows}


def pack_metadata(metadata: Mapping[str, Any]) -> str | None:
    return orjson.dumps(metadata).decode() if metadata else None


def unpack_metadata(stored: str | None) -> dict[str, Any]:
    return orjson.loads(stored) if stored else {}


def metadata_for_alerts(stored: Iterable[str | None]) -> Iterator[dict[str, Any]]:
    """Each alert gets its own copy, unless that is large: then memory would grow with alerts."""
    shared = cache(unpack_metadata)
    return (shared(each) if len(each or "") > _SMALL else unpack_metadata(each) for each in stored)


def _one(connection: Connection, owner: str, name: str, *columns: ColumnElement[Any]) -> Any:
    query = select(*columns).where(c.owner == owners.id_of(owner), c.name == storable(name))
    if row := connection.execute(query.where(is_subscribed)).first():
        return row
    raise NotFoundError(f"no profile has the id {name!r}")
