"""Exhaustive search of rows with a dense part: a matrix product, then the postings of words."""

from typing import NamedTuple

import numpy as np

from filter_service.engine.index.forward import Entries, ForwardIndex
from filter_service.engine.jit import kernel
from filter_service.engine.rows import Rows
from filter_service.engine.vectors import Doubles, Floats, Ids, Ints
from filter_service.engine.vocabulary import TermDictionary, invert, look_up

DOCUMENTS, ROWS = 1024, 1024
"""The size of a tile of products, which is still in the processor's cache when it is searched."""


class _Postings(NamedTuple):
    dictionary: TermDictionary
    rows: Ids
    weights: Floats
    bonus: Floats


class DenseSearcher:
    def __init__(self, rows: Rows, dense: Floats) -> None:
        self._dense, self._cuts = dense, rows.cuts
        self._live_cuts = rows.cuts.astype(np.float32)
        tiles = np.split(np.arange(len(dense)), range(ROWS, len(dense), ROWS))
        self._postings = [_postings_of(rows.take(tile)) for tile in tiles]

    def skip(self, rows: Ints) -> None:
        self._live_cuts[rows] = np.inf

    def search(self, batch: ForwardIndex) -> tuple[Ints, Ints, Doubles]:
        dense = batch.dense
        if dense is None:
            dense = np.zeros((len(batch), self._dense.shape[1]), np.float32)
        found = []
        for tile, postings in enumerate(self._postings):
            span = slice(tile * ROWS, (tile + 1) * ROWS)
            table, terms, _ = postings.dictionary
            ids = look_up(table, terms, batch.vocabulary.terms)
            for first in range(0, len(dense), DOCUMENTS):
                sums = dense[first : first + DOCUMENTS] @ self._dense[span].T
                fired = _fired(sums, self._live_cuts[span], postings, batch.entries, ids, first)
                documents, rows = np.divmod(fired, sums.shape[1])
                margins = np.maximum(sums[documents, rows] - self._cuts[span][rows], 0)
                found.append((first + documents, span.start + rows, margins))
        documents, rows, margins = map(np.concatenate, zip(*found, strict=True))
        return documents, rows, margins


def _postings_of(tile: Rows) -> _Postings:
    words = tile.weights
    dictionary, order = invert(words.terms)
    rows = words.row_numbers.astype(np.uint32)
    return _Postings(dictionary, rows[order], words.values[order], tile.bonus_by_entry()[order])


@kernel
def _fired(
    sums: Floats, cuts: Floats, postings: _Postings, batch: Entries, ids: Ids, first: int
) -> Ints:
    """Add the words to the sums of the documents from `first` on; give flat indexes that fire."""
    (_, _, starts), rows, weights, bonus = postings
    found = [0 for _ in range(0)]  # empty, but of a type that Numba can tell
    for document in range(len(sums)):
        own = sums[document]
        for entry in range(batch.offsets[first + document], batch.offsets[first + document + 1]):
            term, weight = ids[batch.ids[entry]], batch.weights[entry]
            for posting in range(starts[term], starts[term + 1]):
                own[rows[posting]] += weight * weights[posting] + bonus[posting]
        for start in range(0, len(cuts), 128):
            some, their_cuts = own[start : start + 128], cuts[start : start + 128]
            reached = False
            for row in range(len(some)):  # no branch, so it compiles to SIMD
                reached |= some[row] >= their_cuts[row]
            for row in range(len(some) * reached):
                if some[row] >= their_cuts[row]:
                    found.append(document * len(cuts) + start + row)
    return np.array(found, np.int64)
