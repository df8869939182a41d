"""A block of profiles with dense parts: one matrix product, and then the postings of words."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from filter_service.engine.index.block import Batch, Block
from filter_service.engine.index.forward import Forward
from filter_service.engine.index.vocabulary import Ids
from filter_service.engine.jit import kernel
from filter_service.engine.rows import Learned
from filter_service.engine.vectors import Doubles, Floats, Ints, offsets_of

DOCUMENTS, ROWS = 1024, 1024
"""The size of a tile of products, which is still in the processor's cache when it is searched."""


def block_of(learned: Learned) -> Block:
    """Until LSI has a sample, its profiles have words alone."""
    parts = [
        part for part in (learned.rocchio.dense, learned.rows.weights.dense) if part is not None
    ]
    return DenseBlock(learned, parts[0].shape[1]) if parts else Block(learned)


class _Postings(NamedTuple):
    starts: Ids
    """By tile of rows, and then by term."""
    rows: Ids
    weights: Floats
    bonus: Floats


class DenseBlock(Block):
    """A row's margin gains the product of its dense part with the document's."""

    def __init__(self, learned: Learned, dimensions: int) -> None:
        super().__init__(learned)
        rows = learned.rows.weights
        self._dense_rows = rows.dense_or_zeros(dimensions)
        self._dense_rocchio = learned.rocchio.dense_or_zeros(dimensions)
        if np.array_equal(self._dense_rows, self._dense_rocchio):
            self._dense_rocchio = self._dense_rows
        tiles, places = np.divmod(rows.row_numbers, ROWS)
        keys = tiles * len(self._vocabulary) + self._rows.ids
        order = np.argsort(keys, kind="stable")
        lists = np.bincount(keys, minlength=(len(rows) // ROWS + 1) * len(self._vocabulary))
        bonus = np.zeros_like(rows.values) if learned.rows.bonus is None else learned.rows.bonus
        self._words = _Postings(
            offsets_of(lists).astype(np.uint32),
            places[order].astype(np.uint32),
            rows.values[order],
            bonus[order],
        )

    def learned(self) -> Learned:
        words = super().learned()
        weights = words.rows.weights.with_dense(self._dense_rows[self.live[self._owners]])
        rocchio = words.rocchio.with_dense(self._dense_rocchio[self.live])
        return Learned(words.profiles, rocchio, replace(words.rows, weights=weights))

    def match(self, batch: Batch) -> tuple[Ints, Ints, Doubles]:
        if batch.dense is None:
            return super().match(batch)
        ids, size = self._vocabulary.ids(batch.terms), len(self._vocabulary)
        cuts = np.where(self.live[self._owners], self._cuts, np.inf).astype(np.float32)
        found = []
        for top, left in product(range(0, len(cuts), ROWS), range(0, len(batch.dense), DOCUMENTS)):
            sums = batch.dense[left : left + DOCUMENTS] @ self._dense_rows[top : top + ROWS].T
            words = self._words._replace(starts=self._words.starts[top // ROWS * size :])
            fired = _fired(sums, cuts[top : top + ROWS], words, batch.forward, ids, left)
            at, rows = np.divmod(fired, sums.shape[1])
            margins = np.maximum(sums[at, rows] - self._cuts[top + rows], 0)
            found.append((left + at, self.profiles[self._owners[top + rows]], margins))
        documents, profiles, margins = map(np.concatenate, zip(*found, strict=True))
        return documents, profiles, margins

    def scores(self, batch: Batch, documents: Ints, positions: Ints) -> Doubles:
        scores = super().scores(batch, documents, positions)
        if batch.dense is not None:
            _add_products(scores, batch.dense, documents, self._dense_rocchio, positions)
        return scores


@kernel
def _fired(
    sums: Floats, cuts: Floats, words: _Postings, batch: Forward, ids: Ids, first: int
) -> Ints:
    """Add the words to the sums of the documents from `first` on; the flat places that fire."""
    starts, rows, weights, bonus = words
    found = [0 for _ in range(0)]
    for at in range(len(sums)):
        own = sums[at]
        for entry in range(batch.offsets[first + at], batch.offsets[first + at + 1]):
            term, weight = ids[batch.ids[entry]], batch.weights[entry]
            for posting in range(starts[term], starts[term + 1]):
                own[rows[posting]] += weight * weights[posting] + bonus[posting]
        for start in range(0, len(cuts), 128):
            some, their_cuts = own[start : start + 128], cuts[start : start + 128]
            reached = False
            for row in range(len(some)):  # no branch, so it runs in vector lanes
                reached |= some[row] >= their_cuts[row]
            for row in range(len(some) * reached):
                if some[row] >= their_cuts[row]:
                    found.append(at * len(cuts) + start + row)
    return np.array(found)


@kernel
def _add_products(scores: Doubles, left: Floats, lefts: Ints, right: Floats, rights: Ints) -> None:
    for pair in range(len(scores)):
        scores[pair] += np.dot(left[lefts[pair]], right[rights[pair]])
