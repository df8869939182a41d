"""A process's copy of the stored profiles, learned and ready to match."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, count
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from filter_service.core import (
    alternatives,
    calibrations,
    judged,
    judgments,
    learned,
    owners,
    profiles,
)
from filter_service.core.corpus import EpochModel
from filter_service.core.profiles import StoredProfile
from filter_service.db.counters import Counters
from filter_service.db.database import Database
from filter_service.engine.alternatives import AlternativesMatcher
from filter_service.engine.analysis import Extracted
from filter_service.engine.index import ForwardIndex
from filter_service.engine.learning import ALL, ProfileBatch, confidence
from filter_service.engine.learning.decision import SENSITIVITY_STEP
from filter_service.engine.matcher import Matcher
from filter_service.engine.planes import rounded_up
from filter_service.engine.query_cache import QueryCache, select
from filter_service.engine.rows import Matches
from filter_service.engine.vectors import Doubles, Ints, Vectors

CHUNK = 16_384
VOTED_CHUNK, LIST_CHUNK = 1024, 256
"""Profiles with evidence or alternatives take far more memory to learn."""
WORTH_CACHING = 1000
"""Fewer changed profiles than this are read again at the next epoch, and cached then."""
WORTH_STORING = 256
"""Fewer costly profiles than this take a restart no time to learn."""
FEW_DOCUMENTS = 1000
"""A rule indexed by the rarest words of fewer documents is read again at the next epoch."""
MOST_PAIRS = 250_000
"""The alerts to aim for in one commit, which bounds its memory and its time under the lock."""

_ABSENT, _STORED = 0, -1
_UNLEARNED = -1


class ProfileIndex:
    """The profiles, each as its epoch sees it. For one thread at a time; drop it after an error."""

    def __init__(self, model: EpochModel) -> None:
        self.scoring = model.scoring
        self._matcher = Matcher(model.scoring.model)
        self._lists = AlternativesMatcher(model.scoring.model)
        self.changes = 0
        self.owner_names: dict[int, str] = {}
        self._fanout = 0.0
        """The matches to expect for a document. A changed profile may match every one."""
        self._model: EpochModel | None = None
        self._waiting = range(0)
        """The profiles that are in the epoch before that of `_model`."""
        self._unstored: set[int] = set()
        """The costly profiles whose rows the database does not have."""
        self._calibrated: list[tuple[EpochModel, list[NDArray[Any]]]] = []
        """What the latest `catch_up` learned of plain profiles."""
        self._caches: dict[int, QueryCache] = {}
        self._keys = count(1)
        # By profile number, what an alert says of it:
        self.names: NDArray[Any] = np.empty(0, np.dtypes.StringDType())
        self.metadata = np.empty(0, object)
        self.owners = np.zeros(0, np.int64)
        self.automatic = np.zeros(0, np.bool_)
        self.sensitivities = np.zeros(0)
        self.judged = np.zeros(0, np.bool_)
        self.has_judged = False
        """Whether it has met a judged profile."""
        self._cache_keys = np.zeros(0, np.int32)
        """Where the next epoch finds it: `_ABSENT`, `_STORED` or a key of `_caches`."""
        self._epochs = np.zeros(0, np.int32)
        """The epoch that it was learned in."""

    def catch_up(self, connection: Connection, counters: Counters, model: EpochModel) -> None:
        """Learn the profiles that changed, and those that have moved to another epoch."""
        waiting = model.rollout.waiting(counters.documents)
        same_epochs = model is self._model and waiting == self._waiting
        if same_epochs and self.changes == counters.changes:
            return
        self._grow(counters.profiles + 1)
        numbers = profiles.changed(connection, counters, self.changes)
        self._fanout += len(numbers)
        self._cache_keys[numbers], self._epochs[numbers] = _STORED, _UNLEARNED
        if not same_epochs:
            wanted = np.full(len(self._epochs), model.epoch.number)
            wanted[waiting.start : waiting.stop] -= 1
            numbers = np.flatnonzero((self._epochs != wanted) & (self._cache_keys != _ABSENT))
        # All at once and first, so that whole blocks go, and their memory is free for the new.
        self._matcher.index.remove(numbers)
        self._lists.remove(numbers)
        if self._unstored:
            self._unstored.difference_update(numbers.tolist())
        self._calibrated = []
        waits = (numbers >= waiting.start) & (numbers < waiting.stop)
        for own, by in (numbers[waits], model.previous), (numbers[~waits], model):
            if by and len(own):
                self._epochs[own] = by.epoch.number
                unread = own[self._cache_keys[own] == _STORED]
                read = self._read(connection, unread, by, only_changed=same_epochs)
                stored = calibrations.load(connection, by, own)
                self._matcher.learn(by.learner, chain(self._cached(own), read), stored)
                self._calibrated.append((by, stored.new))
        self._matcher.index.flush()
        self.changes, self._model, self._waiting = counters.changes, model, waiting

    def store_learned(self, database: Database) -> None:
        """Store what was learned here for the next start, once there is enough of it."""
        while self._calibrated:
            by, new = self._calibrated.pop()
            calibrations.store(database, by, self.changes, new)
        if len(self._unstored) < WORTH_STORING or not self._model:
            return
        numbers, self._unstored = np.array(sorted(self._unstored)), set()
        for model in filter(None, (self._model.previous, self._model)):
            own = numbers[self._epochs[numbers] == model.epoch.number]
            for part in self._matcher.index.learned(own, VOTED_CHUNK):
                learned.store(database, model, self.changes, part)

    def match(self, documents: Sequence[Extracted], weights: Vectors) -> tuple[Matches, Doubles]:
        """The pairs of document and profile that pass both cut and rule, and their scores."""
        batch = ForwardIndex.of(weights)
        return self._lists.add_matches(*self._matcher.match(documents, batch), documents, batch)

    def widened(self, batch: ProfileBatch) -> ProfileBatch:
        """A judged profile is matched at a lower cut than its own."""
        return replace(batch, sensitivities=self.sensitivities[batch.profiles])

    def own_margins(self, matches: Matches) -> Doubles:
        """Below 0 for a match that only the lower cut let in."""
        wider = self.judged[matches.profiles] & self.automatic[matches.profiles]
        return np.asarray(matches.margins - SENSITIVITY_STEP * judged.WIDER * wider)

    def confidences(self, numbers: Ints, margins: Doubles) -> Doubles:
        """nan for a fixed threshold. Six digits are enough, and take less room in an alert."""
        chances = rounded_up(confidence(margins, self.sensitivities[numbers]), 4)
        return np.where(self.automatic[numbers], chances, np.nan)

    def batch_size(self) -> int:
        return int(MOST_PAIRS / (self._fanout + 1)) + 1

    def observe(self, documents: int, matches: int) -> None:
        self._fanout = max(matches / max(documents, 1), self._fanout / 16)

    def _read(
        self, connection: Connection, numbers: Ints, model: EpochModel, only_changed: bool
    ) -> Iterator[ProfileBatch]:
        """Take in these profiles' descriptions and rules, and yield what is left to learn."""
        statistics = model.epoch.statistics
        for first in range(0, len(numbers), CHUNK):
            chunk = numbers[first : first + CHUNK]
            columns = profiles.outlines(connection, chunk)
            batch, kinds = profiles.batch_of(columns), np.array(columns["kind"], np.int8)
            if len(batch.profiles) < len(chunk):
                gone = np.setdiff1d(chunk, batch.profiles, assume_unique=True)
                self._matcher.remove(gone)
                self._cache_keys[gone], self.metadata[gone] = _ABSENT, None
            self._describe(connection, batch, columns)
            batch = self.widened(batch)
            self._matcher.put_rules(batch, columns["rule"], statistics)

            if len(lists := batch.profiles[kinds == profiles.LIST]):
                self._matcher.remove(lists)
                for part in _loaded(connection, lists, LIST_CHUNK):
                    entries, rules = alternatives.load(connection, part)
                    self._lists.put(self.widened(entries), rules, model.learner, statistics)

            if len(plain := np.flatnonzero(kinds == profiles.PLAIN)):
                yield (queries := select(batch, plain))
                if statistics.documents < FEW_DOCUMENTS:
                    queries = select(queries, np.flatnonzero(queries.thresholds != ALL))
                if len(queries.profiles) >= (WORTH_CACHING if only_changed else 1):
                    self._cache(queries)

            costly = batch.profiles[kinds == profiles.COSTLY]
            may_be_stored = len(costly) and not only_changed  # a change deletes the stored rows
            if may_be_stored and (stored := learned.load(connection, model, costly)):
                self._matcher.index.put(stored)
                costly = np.setdiff1d(costly, stored.profiles)
            self._unstored.update(costly.tolist())
            for part in _loaded(connection, costly, VOTED_CHUNK):
                yield self.widened(judgments.with_evidence(connection, part))

    def _cached(self, numbers: Ints) -> Iterator[ProfileBatch]:
        """Those of these ascending profiles that a cache has."""
        keys = self._cache_keys[numbers]
        for key in np.unique(keys[keys != _STORED]).tolist():
            cache = self._caches[key]
            yield cache.batch(np.searchsorted(cache.profiles, numbers[keys == key]))

    def _cache(self, batch: ProfileBatch) -> None:
        """Also drops the caches in which most profiles have changed since."""
        key = next(self._keys)
        self._caches[key], self._cache_keys[batch.profiles] = QueryCache(batch), key
        for key, cache in list(self._caches.items()):
            current = cache.profiles[self._cache_keys[cache.profiles] == key]
            if 2 * len(current) < len(cache.profiles):
                self._cache_keys[current] = _STORED
                del self._caches[key]

    def _describe(
        self, connection: Connection, batch: ProfileBatch, columns: profiles.Columns
    ) -> None:
        numbers = batch.profiles
        self.names[numbers], self.metadata[numbers] = columns["name"], columns["metadata"]
        self.owners[numbers] = columns["owner"]
        self.automatic[numbers] = np.isnan(batch.thresholds)
        self.judged[numbers] = is_judged = judged.which(connection, numbers)
        self.has_judged |= bool(is_judged.any())
        self.sensitivities[numbers] = batch.sensitivities + judged.WIDER * is_judged
        if not self.owner_names.keys() >= set(columns["owner"]):
            self.owner_names = owners.names(connection)

    def _grow(self, size: int) -> None:
        if size > len(self.names):
            more = (0, size + size // 8 - len(self.names))
            self.names, self.metadata = np.pad(self.names, more), np.pad(self.metadata, more)
            self.owners, self.automatic = np.pad(self.owners, more), np.pad(self.automatic, more)
            self.sensitivities = np.pad(self.sensitivities, more)
            self.judged = np.pad(self.judged, more)
            self._cache_keys = np.pad(self._cache_keys, more)
            self._epochs = np.pad(self._epochs, more)


def _loaded(connection: Connection, numbers: Ints, size: int) -> Iterator[list[StoredProfile]]:
    for first in range(0, len(numbers), size):
        yield profiles.load(connection, numbers[first : first + size])
