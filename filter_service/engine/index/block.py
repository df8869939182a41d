"""A few thousand profiles, matched together while their sums stay in the processor's cache."""

from dataclasses import dataclass

import numpy as np

from filter_service.engine.index.forward import NO_BONUS, Forward, products
from filter_service.engine.index.postings import UNREACHED, invert
from filter_service.engine.index.sieve import survivors
from filter_service.engine.index.vocabulary import Vocabulary
from filter_service.engine.rows import Learned, Rows
from filter_service.engine.vectors import Doubles, Floats, Ints, Vectors


@dataclass(frozen=True, slots=True)
class Batch:
    """Documents over a vocabulary of their own, so that a block looks each term up once."""

    terms: Ints
    forward: Forward
    dense: Floats | None

    @staticmethod
    def of(documents: Vectors) -> "Batch":
        vocabulary, ids = Vocabulary.of(documents.terms)
        forward = Forward(documents.offsets, ids, documents.values)
        return Batch(vocabulary.terms, forward, documents.dense)


class Block:
    """Built once. Profiles can leave it, but none can join."""

    def __init__(self, learned: Learned) -> None:
        rows, rocchio = learned.rows, learned.rocchio
        self.profiles = learned.profiles
        self.live = np.ones(len(self.profiles), np.bool_)
        self.rows_left = len(rows.cuts)
        self._owners, self._cuts = learned.owners, rows.cuts

        # Without votes a row has its Rocchio vector's terms, and often its weights: keep them once.
        if np.array_equal(rows.weights.terms, rocchio.terms):
            self._vocabulary, row_ids = Vocabulary.of(rocchio.terms)
            rocchio_ids = row_ids
        else:
            self._vocabulary, ids = Vocabulary.of(np.append(rows.weights.terms, rocchio.terms))
            row_ids, rocchio_ids = np.split(ids, [len(rows.weights.terms)])
        weights = rows.weights.values
        values = weights if np.array_equal(weights, rocchio.values) else rocchio.values
        bonus = rows.bonus if rows.bonus is not None and rows.bonus.any() else NO_BONUS
        self._rows = Forward(rows.weights.offsets, row_ids, weights, bonus)
        self._rocchio = Forward(rocchio.offsets, rocchio_ids, values)
        self._postings = invert(self._rows, self._cuts, len(self._vocabulary))

    def remove(self, positions: Ints) -> None:
        self.live[positions] = False
        gone = np.flatnonzero(~self.live[self._owners])
        self._postings.bars[:, gone] = UNREACHED
        self.rows_left = len(self._owners) - len(gone)

    def learned(self) -> Learned:
        """The profiles that are left, as they were given."""
        rows = Rows(
            self.profiles[self._owners],
            self._rows.vectors(self._vocabulary),
            self._rows.bonus if len(self._rows.bonus) else None,
            self._cuts,
        )
        return Learned(
            self.profiles[self.live],
            self._rocchio.vectors(self._vocabulary).take(np.flatnonzero(self.live)),
            rows.take(np.flatnonzero(self.live[self._owners])),
        )

    def match(self, batch: Batch) -> tuple[Ints, Ints, Doubles]:
        """The document, profile and margin of each row that fires."""
        ids, size = self._vocabulary.ids(batch.terms), len(self._vocabulary)
        documents, rows = survivors(self._postings, size, batch.forward, ids)
        real = np.flatnonzero(rows < len(self._owners))
        real = real[self.live[self._owners[rows[real]]]]
        documents, rows = documents[real], rows[real]
        margins = products(self._rows, size, batch.forward, ids, documents, rows) - self._cuts[rows]
        fired = margins >= 0
        return documents[fired], self.profiles[self._owners[rows[fired]]], margins[fired]

    def scores(self, batch: Batch, documents: Ints, positions: Ints) -> Doubles:
        ids, size = self._vocabulary.ids(batch.terms), len(self._vocabulary)
        return products(self._rocchio, size, batch.forward, ids, documents, positions)
