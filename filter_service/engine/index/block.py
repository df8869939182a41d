"""Some thousands of profiles, matched together while their sums stay in the processor's cache."""

from typing import Protocol

import numpy as np

from filter_service.engine.index.dense import DenseSearcher
from filter_service.engine.index.forward import NO_BONUS, Entries, ForwardIndex
from filter_service.engine.index.pruning import PruningSearcher
from filter_service.engine.rows import Learned, Rows
from filter_service.engine.vectors import Doubles, Ints, Vectors


class Searcher(Protocol):
    def search(self, batch: ForwardIndex) -> tuple[Ints, Ints, Doubles]:
        """The document, row and margin of each pair that fires."""

    def skip(self, rows: Ints) -> None:
        """Spend no more work on these rows. A search may still report them."""


class Block:
    """Immutable but for deletions, like a Lucene segment."""

    def __init__(self, learned: Learned) -> None:
        rows = learned.rows
        self.profiles = learned.profiles
        self.live = np.ones(len(self.profiles), np.bool_)
        self.live_rows = len(rows.cuts)
        self._owners, self._cuts = learned.owners, rows.cuts
        bonus = rows.bonus if rows.bonus is not None and rows.bonus.any() else NO_BONUS
        self._rows = ForwardIndex.of(rows.weights, bonus)
        self._rocchio = _sharing(self._rows, rows.weights, learned.rocchio)
        self._searcher: Searcher = (
            PruningSearcher(self._rows, rows.cuts)
            if rows.weights.dense is None
            else DenseSearcher(rows, rows.weights.dense)
        )

    def remove(self, positions: Ints) -> None:
        """These must be live."""
        removed = np.zeros(len(self.live), np.bool_)
        removed[positions], self.live[positions] = True, False
        rows = np.flatnonzero(removed[self._owners])
        self._searcher.skip(rows)
        self.live_rows -= len(rows)

    def learned(self, positions: Ints | None = None) -> Learned:
        """The profiles at ascending positions, or else all live ones, as they were given."""
        bonus = self._rows.entries.bonus if len(self._rows.entries.bonus) else None
        rows = Rows(self.profiles[self._owners], self._rows.vectors(), bonus, self._cuts)
        whole = Learned(self.profiles, self._rocchio.vectors(), rows)
        return whole.take(np.flatnonzero(self.live) if positions is None else positions)

    def match(self, batch: ForwardIndex) -> tuple[Ints, Ints, Doubles]:
        """The document, profile and margin of each row that fires."""
        documents, rows, margins = self._searcher.search(batch)
        owners = self._owners[rows]
        live = self.live[owners]
        return documents[live], self.profiles[owners[live]], margins[live]

    def scores(self, batch: ForwardIndex, documents: Ints, positions: Ints) -> Doubles:
        return self._rocchio.products(batch, self._rocchio.translate(batch), documents, positions)


def _sharing(index: ForwardIndex, rows: Vectors, rocchio: Vectors) -> ForwardIndex:
    """Without votes a row has its Rocchio vector's terms, and often its weights: keep them once."""
    same_terms = np.array_equal(rows.terms, rocchio.terms)
    ids = index.entries.ids if same_terms else index.vocabulary.add(rocchio.terms)
    weights = rows.values if np.array_equal(rows.values, rocchio.values) else rocchio.values
    dense = rocchio.dense
    if dense is not None and rows.dense is not None and np.array_equal(rows.dense, dense):
        dense = rows.dense
    return ForwardIndex(index.vocabulary, Entries(rocchio.offsets, ids, weights), dense)
