"""Profiles without evidence, held compactly so that a new epoch need not read them again."""

from dataclasses import replace

import numpy as np

from filter_service.engine.learning import ProfileBatch
from filter_service.engine.vectors import Ints
from filter_service.engine.vocabulary import Vocabulary


class QueryCache:
    """About 3 bytes a term: an id in 16 bits and a count in 8, wherever they fit."""

    def __init__(self, batch: ProfileBatch) -> None:
        queries, vocabulary = batch.queries, Vocabulary()
        ids = vocabulary.add(queries.terms)
        self.profiles = batch.profiles
        self._terms = vocabulary.terms
        self._ids = ids.astype(np.min_scalar_type(len(vocabulary)))
        counts = queries.values.clip(0, 255).astype(np.uint8)
        self._counts = counts if np.array_equal(counts, queries.values) else queries.values
        emptied = replace(queries, terms=np.empty(0, np.int64), values=np.empty(0, np.float32))
        self._rest = replace(batch, queries=emptied)

    def batch(self, positions: Ints) -> ProfileBatch:
        terms, counts = self._terms.take(self._ids), self._counts.astype(np.float32)
        queries = replace(self._rest.queries, terms=terms, values=counts)
        return select(replace(self._rest, queries=queries), positions)


def select(batch: ProfileBatch, positions: Ints) -> ProfileBatch:
    """Some of a batch that has no evidence. `positions` ascend."""
    if len(positions) == len(batch.profiles):
        return batch
    return ProfileBatch(
        batch.profiles[positions],
        batch.queries.take(positions),
        batch.thresholds[positions],
        batch.sensitivities[positions],
        batch.pseudo_feedback[positions],
        {},
    )
