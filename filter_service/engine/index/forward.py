"""Vectors by row, with their exact weights: what decides a match and gives a score."""

from typing import NamedTuple

import numpy as np

from filter_service.engine.index.vocabulary import Ids, Vocabulary
from filter_service.engine.jit import kernel
from filter_service.engine.vectors import Doubles, Floats, Ints, Vectors

NO_BONUS = np.empty(0, np.float32)


class Forward(NamedTuple):
    """`Vectors` over a vocabulary's ids."""

    offsets: Ints
    ids: Ids
    weights: Floats
    bonus: Floats = NO_BONUS

    def vectors(self, vocabulary: Vocabulary) -> Vectors:
        return Vectors(self.offsets, vocabulary.terms[self.ids], self.weights)


@kernel
def products(
    stored: Forward, size: int, batch: Forward, ids: Ids, documents: Ints, rows: Ints
) -> Doubles:
    """For each pair, the sum over shared terms of document weight * row weight + bonus.

    `ids` turns the batch's ids into those of `stored`, which are below `size`. Sums run in
    double precision and in the row's own order, so they do not depend on where a row is kept.
    """
    sums = np.empty(len(rows))
    weight = np.zeros(size, np.float32)
    holder = np.full(size, -1, np.int32)  # the last document that had each term
    for pair in range(len(rows)):
        document = documents[pair]
        if pair == 0 or document != documents[pair - 1]:
            for at in range(batch.offsets[document], batch.offsets[document + 1]):
                weight[ids[batch.ids[at]]] = batch.weights[at]
                holder[ids[batch.ids[at]]] = document
        total = 0.0
        first, last = stored.offsets[rows[pair]], stored.offsets[rows[pair] + 1]
        for entry in range(np.uint64(first), np.uint64(last)):
            term = stored.ids[entry]
            share = np.float64(weight[term]) * stored.weights[entry]
            if len(stored.bonus):
                share += stored.bonus[entry]
            total += share * (holder[term] == document)
        sums[pair] = total
    return sums
