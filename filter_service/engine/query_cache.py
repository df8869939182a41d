"""Profiles without evidence, held compactly so that a new epoch need not read them again."""

from dataclasses import replace

import numpy as np

from filter_service.engine.index.vocabulary import Vocabulary
from filter_service.engine.learning import ProfileBatch
from filter_service.engine.vectors import Ints


class QueryCache:
    """About 3 bytes a term: an id in 16 bits and a count in 8, wherever they fit."""

    def __init__(self, interests: ProfileBatch) -> None:
        queries = interests.queries
        vocabulary, ids = Vocabulary.of(queries.terms)
        self.profiles = interests.profiles
        self._terms = vocabulary.terms
        self._ids = ids.astype(np.min_scalar_type(len(vocabulary)))
        counts = queries.values.clip(0, 255).astype(np.uint8)
        self._counts = counts if np.array_equal(counts, queries.values) else queries.values
        hollow = replace(queries, terms=np.empty(0, np.int64), values=np.empty(0, np.float32))
        self._rest = replace(interests, queries=hollow)

    def interests(self, positions: Ints) -> ProfileBatch:
        terms, counts = self._terms.take(self._ids), self._counts.astype(np.float32)
        queries = replace(self._rest.queries, terms=terms, values=counts)
        return select(replace(self._rest, queries=queries), positions)


def select(interests: ProfileBatch, positions: Ints) -> ProfileBatch:
    """Some of a batch that has no evidence. `positions` ascend."""
    if len(positions) == len(interests.profiles):
        return interests
    return ProfileBatch(
        interests.profiles[positions],
        interests.queries.take(positions),
        interests.thresholds[positions],
        interests.sensitivities[positions],
        interests.pseudo_feedback[positions],
        {},
    )
