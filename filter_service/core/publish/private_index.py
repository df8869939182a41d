"""Automatic profiles as their owners' private epochs see them, for matching private documents."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, select

from filter_service.core import alternatives, audiences, private_epochs, profiles
from filter_service.core.corpus import EpochModel
from filter_service.core.publish.pending import PendingDocument
from filter_service.core.publish.profile_index import LIST_CHUNK, ProfileIndex
from filter_service.db import schema
from filter_service.db.counters import Counters
from filter_service.engine.alternatives import AlternativesMatcher
from filter_service.engine.analysis import Extracted
from filter_service.engine.index import ForwardIndex
from filter_service.engine.rows import Matches
from filter_service.engine.vectors import Doubles, Flags, Vectors

p = schema.profiles.c


class _Learned(NamedTuple):
    """What an owner's profiles were last learned from."""

    epoch: int
    erasures: int
    changes: int
    sampled: list[int]


class PrivateIndex:
    """An owner is loaded with their first private document. For one thread at a time."""

    def __init__(self, model: EpochModel, index: ProfileIndex) -> None:
        self.model, self.index = model, index
        self._matcher = AlternativesMatcher(model.scoring.model)
        self._owners: dict[int, _Learned] = {}
        self._readers: list[int] = []
        """The owners whom the present batch has documents for."""

    def catch_up(
        self, connection: Connection, counters: Counters, batch: Sequence[PendingDocument]
    ) -> None:
        listed = {name for each in batch for name in each.document.visible_to or ()}
        members = audiences.members(connection, {each.audience for each in batch})
        epochs = private_epochs.numbers(connection, listed.union(*members.values()))
        names = self.index.owner_names
        self._readers = [owner for owner in names if names[owner].lower() in epochs]
        for owner in self._readers:
            self._learn(connection, counters, owner, epochs[names[owner].lower()])

    def rematch(
        self,
        matches: Matches,
        scores: Doubles,
        is_private: Flags,
        documents: Sequence[Extracted],
        weights: Vectors,
    ) -> tuple[Matches, Doubles]:
        """Replace the shared epoch's decisions on private documents by their readers' own."""
        positions = np.flatnonzero(is_private)
        none = Matches(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
        private = [documents[at] for at in positions.tolist()]
        own, own_scores = self._matcher.add_matches(
            none, np.empty(0), private, ForwardIndex.of(weights.take(positions))
        )
        current = np.isin(self.index.owners[own.profiles], self._readers)
        kept = ~(
            is_private[matches.documents]
            & self.index.automatic[matches.profiles]
            & np.isin(self.index.owners[matches.profiles], self._readers)
        )
        pairs = (
            np.concatenate([matches.documents[kept], positions[own.documents[current]]]),
            np.concatenate([matches.profiles[kept], own.profiles[current]]),
        )
        margins = np.concatenate([matches.margins[kept], own.margins[current]])
        order = np.lexsort(pairs[::-1])
        scores = np.concatenate([scores[kept], own_scores[current]])
        return Matches(pairs[0][order], pairs[1][order], margins[order]), scores[order]

    def _learn(self, connection: Connection, counters: Counters, owner: int, epoch: int) -> None:
        before = self._owners.get(owner, _Learned(0, 0, 0, []))
        sampled = before.sampled
        if (epoch, counters.erasures) != (before.epoch, before.erasures):
            sampled = private_epochs.sampled(connection, self.index.owner_names[owner], epoch)
        after = before.changes if sampled == before.sampled else 0
        if after < counters.changes:
            query = select(p.number, p.active & p.threshold.is_(None))
            changed = connection.execute(query.where(p.owner == owner, p.change > after)).all()
            self._matcher.remove(np.array([number for number, _ in changed], np.int64))
            if len(wanted := np.sort([number for number, automatic in changed if automatic])):
                own = private_epochs.load(connection, epoch, sampled)
                learner = self.model.learner_of(own)
                for first in range(0, len(wanted), LIST_CHUNK):
                    part = profiles.load(connection, wanted[first : first + LIST_CHUNK])
                    entries, rules = alternatives.load(connection, part)
                    self._matcher.put(self.index.widened(entries), rules, learner, own.statistics)
        self._owners[owner] = _Learned(epoch, counters.erasures, counters.changes, sampled)
