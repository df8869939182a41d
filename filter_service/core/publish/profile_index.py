"""A process's copy of the stored profiles, learned and ready to match."""

from collections.abc import Iterator, Sequence
from itertools import chain, compress, count
from typing import Any

import numpy as np
from sqlalchemy import Connection

from filter_service.core import alternatives, judgments, owners, profiles
from filter_service.core.corpus import EpochModel
from filter_service.core.profiles import StoredProfile
from filter_service.db.counters import Counters
from filter_service.engine.alternatives import AlternativesMatcher
from filter_service.engine.analysis import Extracted
from filter_service.engine.learning import ALL, ProfileBatch
from filter_service.engine.matcher import Matcher
from filter_service.engine.query_cache import QueryCache, select
from filter_service.engine.rows import Matches
from filter_service.engine.vectors import Doubles, Flags, Ints, Vectors

CHUNK = 16_384
VOTED_CHUNK, LIST_CHUNK = 1024, 256
"""Profiles with evidence or alternatives take far more memory to learn."""
WORTH_CACHING = 1000
FEW_DOCUMENTS = 1000
"""A rule indexed by the rarest words of fewer documents is read again at the next epoch."""
MOST_PAIRS = 250_000
"""The alerts to aim for in one commit, which bounds its memory and its time under the lock."""

_ABSENT, _STORED = 0, -1


class ProfileIndex:
    """The profiles as one epoch sees them. For one thread at a time; drop it after an error."""

    def __init__(self, model: EpochModel) -> None:
        self.scoring = model.scoring
        self._matcher = Matcher(model.analyzer)
        self._lists = AlternativesMatcher(model.analyzer)
        self.changes = 0
        self.owner_names: dict[int, str] = {}
        self._fanout = 0.0
        """The matches to expect for a document. A changed profile may match every one."""
        self._model: EpochModel | None = None
        self._caches: dict[int, QueryCache] = {}
        self._keys = count(1)
        # By profile number, what an alert says of it:
        self.names = np.empty(0, object)
        self.metadata = np.empty(0, object)
        self.owners = np.zeros(0, np.int64)
        self.automatic = np.zeros(0, np.bool_)
        self.sensitivities = np.zeros(0)
        self._cache_keys = np.zeros(0, np.int32)
        """Where the next epoch finds it: `_ABSENT`, `_STORED` or a key of `_caches`."""

    def catch_up(self, connection: Connection, counters: Counters, model: EpochModel) -> None:
        """Learn the profiles that changed, or in a new epoch all of them."""
        if self.changes == counters.changes and model is self._model:
            return
        self._grow(counters.profiles + 1)
        numbers = profiles.changed(connection, counters, self.changes)
        self._cache_keys[numbers] = _STORED
        self._lists.remove(numbers)
        self._fanout += len(numbers)
        cached: Iterator[ProfileBatch] = iter(())
        statistics = model.epoch.statistics
        if model is not self._model:
            for matcher in self._matcher, self._lists.matcher:
                matcher.begin_epoch(self.scoring.model.index(), model.learner, statistics)
            numbers, cached = np.flatnonzero(self._cache_keys == _STORED), self._cached()
        read = self._read(connection, numbers, few_documents=statistics.documents < FEW_DOCUMENTS)
        self._matcher.learn(chain(cached, read))
        self.changes, self._model = counters.changes, model

    def match(self, documents: Sequence[Extracted], weights: Vectors) -> tuple[Matches, Doubles]:
        """The pairs of document and profile that pass both cut and rule, and their scores."""
        return self._lists.add_matches(*self._matcher.match(documents, weights), documents, weights)

    def batch_size(self) -> int:
        return int(MOST_PAIRS / (self._fanout + 1)) + 1

    def observe(self, documents: int, matches: int) -> None:
        self._fanout = max(matches / max(documents, 1), self._fanout / 16)

    def _read(
        self, connection: Connection, numbers: Ints, few_documents: bool
    ) -> Iterator[ProfileBatch]:
        for first in range(0, len(numbers), CHUNK):
            chunk = numbers[first : first + CHUNK]
            rows = profiles.load_active(connection, chunk)
            columns = profiles.columns_of(rows)
            batch = profiles.batch_of(columns)
            if len(gone := np.setdiff1d(chunk, batch.profiles, assume_unique=True)):
                self._matcher.remove(gone)
                self._cache_keys[gone], self.metadata[gone] = _ABSENT, None
            self._describe(connection, batch, columns)
            self._matcher.put_rules(batch, columns["rule"])

            voted, has_examples, is_list = (
                np.array(columns[name], object).astype(np.bool_)
                for name in ("voted", "examples", "alternatives")
            )
            if is_list.any():
                self._matcher.remove(batch.profiles[is_list])
                for lists in _chunks(rows, is_list, LIST_CHUNK):
                    self._lists.put(*alternatives.load(connection, lists))
            has_evidence = (voted | has_examples) & ~is_list
            if len(plain := np.flatnonzero(~has_evidence & ~is_list)):
                yield select(batch, plain)
            if few_documents:
                plain = plain[batch.thresholds[plain] != ALL]
            if len(plain) >= WORTH_CACHING:
                self._cache(select(batch, plain))
            for taught in _chunks(rows, has_evidence, VOTED_CHUNK):
                yield judgments.with_evidence(connection, taught)

    def _cached(self) -> Iterator[ProfileBatch]:
        for key, cache in self._caches.items():
            yield cache.batch(np.flatnonzero(self._cache_keys[cache.profiles] == key))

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
        self.sensitivities[numbers] = batch.sensitivities
        if not self.owner_names.keys() >= set(columns["owner"]):
            self.owner_names = owners.names(connection)

    def _grow(self, size: int) -> None:
        if size > len(self.names):
            more = (0, size + size // 8 - len(self.names))
            self.names, self.metadata = np.pad(self.names, more), np.pad(self.metadata, more)
            self.owners, self.automatic = np.pad(self.owners, more), np.pad(self.automatic, more)
            self.sensitivities = np.pad(self.sensitivities, more)
            self._cache_keys = np.pad(self._cache_keys, more)


def _chunks(rows: list[tuple[Any, ...]], chosen: Flags, size: int) -> list[list[StoredProfile]]:
    stored = list(map(StoredProfile._make, compress(rows, chosen.tolist())))
    return [stored[start : start + size] for start in range(0, len(stored), size)]
