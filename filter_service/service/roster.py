"""A process's copy of the stored profiles, ready to match."""

from collections.abc import Iterator
from itertools import chain, count

import numpy as np
from sqlalchemy import Connection

from filter_service.engine.learning import ALL, ProfileBatch
from filter_service.engine.matcher import Matcher
from filter_service.engine.query_cache import QueryCache, select
from filter_service.engine.vectors import Ints
from filter_service.service.corpus import Lens
from filter_service.store import evidence, owners, profiles
from filter_service.store.counters import Counters

CHUNK = 16_384
VOTED_CHUNK = 1024
"""Profiles with evidence take far more memory to learn."""
WORTH_KEEPING = 1000
YOUNG = 1000
"""A rule indexed by the rarest words of fewer documents is read again at the next epoch."""
MOST_PAIRS = 250_000
"""The alerts to aim for in one commit, which bounds its memory and its time under the lock."""

_ABSENT, _STORED = 0, -1


class Roster:
    """The profiles as one epoch sees them. For one thread at a time; drop it after an error."""

    def __init__(self, lens: Lens) -> None:
        self.scoring = lens.scoring
        self.matcher = Matcher(lens.analyzer)
        self.changes = 0
        self.owner_names: dict[int, str] = {}
        self._fanout = 0.0
        """The matches to expect for a document. A changed profile may match every one."""
        self._lens: Lens | None = None
        self._kept: dict[int, QueryCache] = {}
        self._keys = count(1)
        # By profile number, what an alert says of it:
        self.names = np.empty(0, object)
        self.metadata = np.empty(0, object)
        self.owners = np.zeros(0, np.int64)
        self.automatic = np.zeros(0, np.bool_)
        self.sensitivities = np.zeros(0)
        self._sources = np.zeros(0, np.int32)
        """Where the next epoch finds it: `_ABSENT`, `_STORED` or a key of `_kept`."""

    def catch_up(self, connection: Connection, counters: Counters, lens: Lens) -> None:
        if self.changes == counters.changes and lens is self._lens:
            return
        self._make_room(counters.profiles + 1)
        numbers = profiles.changed(connection, counters, self.changes)
        self._sources[numbers] = _STORED
        self._fanout += len(numbers)
        remembered: Iterator[ProfileBatch] = iter(())
        if lens is not self._lens:
            self.matcher.begin_epoch(
                self.scoring.model.index(), lens.learner, lens.epoch.statistics
            )
            numbers, remembered = np.flatnonzero(self._sources == _STORED), self._remembered()
        young = lens.epoch.statistics.documents < YOUNG
        self.matcher.learn(chain(remembered, self._read(connection, numbers, young)))
        self.changes, self._lens = counters.changes, lens

    def step(self) -> int:
        """How many documents to take at once."""
        return int(MOST_PAIRS / (self._fanout + 1)) + 1

    def observe(self, documents: int, pairs: int) -> None:
        self._fanout = max(pairs / max(documents, 1), self._fanout / 16)

    def _remembered(self) -> Iterator[ProfileBatch]:
        for key, kept in self._kept.items():
            yield kept.interests(np.flatnonzero(self._sources[kept.profiles] == key))

    def _read(self, connection: Connection, numbers: Ints, young: bool) -> Iterator[ProfileBatch]:
        for first in range(0, len(numbers), CHUNK):
            chunk = numbers[first : first + CHUNK]
            loaded = profiles.load(connection, chunk)
            interests = loaded.interests
            gone = np.setdiff1d(chunk, interests.profiles, assume_unique=True)
            if len(gone):
                self.matcher.remove(gone)
                self._sources[gone] = _ABSENT
            self._describe(connection, loaded)
            self.matcher.put_rules(interests, loaded.rules)

            plain = np.flatnonzero(~loaded.has_evidence)
            if len(plain):
                yield select(interests, plain)
            if young:
                plain = plain[interests.thresholds[plain] != ALL]
            if len(plain) >= WORTH_KEEPING:
                self._keep(select(interests, plain))
            rows = loaded.rows_with_evidence
            for start in range(0, len(rows), VOTED_CHUNK):
                yield evidence.interests(connection, rows[start : start + VOTED_CHUNK])

    def _keep(self, interests: ProfileBatch) -> None:
        key = next(self._keys)
        self._kept[key], self._sources[interests.profiles] = QueryCache(interests), key
        for key, kept in list(self._kept.items()):
            current = kept.profiles[self._sources[kept.profiles] == key]
            if 2 * len(current) < len(kept.profiles):
                self._sources[current] = _STORED
                del self._kept[key]

    def _describe(self, connection: Connection, loaded: profiles.Loaded) -> None:
        numbers = loaded.interests.profiles
        self.names[numbers], self.metadata[numbers] = loaded.names, loaded.metadata
        self.owners[numbers] = loaded.owners
        self.automatic[numbers] = np.isnan(loaded.interests.thresholds)
        self.sensitivities[numbers] = loaded.interests.sensitivities
        if not self.owner_names.keys() >= set(loaded.owners):
            self.owner_names = owners.names(connection)

    def _make_room(self, size: int) -> None:
        if size > len(self.names):
            more = (0, size + size // 8 - len(self.names))
            self.names, self.metadata = np.pad(self.names, more), np.pad(self.metadata, more)
            self.owners, self.automatic = np.pad(self.owners, more), np.pad(self.automatic, more)
            self.sensitivities = np.pad(self.sensitivities, more)
            self._sources = np.pad(self._sources, more)
