"""The forward index: vectors by row with their exact weights, for matches and scores."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from filter_service.engine.jit import kernel
from filter_service.engine.vectors import Doubles, Floats, Ids, Ints, Vectors
from filter_service.engine.vocabulary import Vocabulary, look_up

NO_BONUS = np.empty(0, np.float32)


class Entries(NamedTuple):
    """Compressed sparse rows over a vocabulary's ids, in a form that kernels take."""

    offsets: Ints
    ids: Ids
    weights: Floats
    bonus: Floats = NO_BONUS


@dataclass(frozen=True, slots=True)
class ForwardIndex:
    """Of a block's profiles, or of a batch of documents: then a block looks each term up once."""

    vocabulary: Vocabulary
    entries: Entries
    dense: Floats | None

    @staticmethod
    def of(vectors: Vectors, bonus: Floats = NO_BONUS) -> "ForwardIndex":
        vocabulary = Vocabulary()
        entries = Entries(vectors.offsets, vocabulary.add(vectors.terms), vectors.values, bonus)
        return ForwardIndex(vocabulary, entries, vectors.dense)

    def vectors(self) -> Vectors:
        offsets, ids, weights, _ = self.entries
        return Vectors(offsets, self.vocabulary.terms[ids], weights, self.dense)

    def translate(self, batch: "ForwardIndex") -> Ids:
        """For each of the batch's ids, this index's id of the same term."""
        return look_up(self.vocabulary.table, self.vocabulary.terms, batch.vocabulary.terms)

    def products(self, batch: "ForwardIndex", ids: Ids, documents: Ints, rows: Ints) -> Doubles:
        """The dot product, with bonuses, of each pair. `ids` is `translate(batch)`."""
        sums = _products(self.entries, len(self.vocabulary), batch.entries, ids, documents, rows)
        if self.dense is not None and batch.dense is not None:
            _add_dense(sums, batch.dense, documents, self.dense, rows)
        return sums


@kernel
def _products(
    stored: Entries, size: int, batch: Entries, ids: Ids, documents: Ints, rows: Ints
) -> Doubles:
    """Sums run in double precision and in the row's own order, so no layout changes them."""
    offsets, terms, weights, bonus = stored
    sums = np.zeros(len(rows))
    held = np.zeros((size, 2), np.float32)  # by term: the document's weight, and 1 if it has it
    end = 0
    while end < len(rows) and len(terms):
        start, document = end, documents[end]
        # Find the document's pairs, and prefetch: with no branch between them, reads overlap.
        while end < len(rows) and documents[end] == document:
            first, last = offsets[rows[end]], offsets[rows[end] + 1] - 1
            for at in (min(first, last), (first + last) // 2, last):
                sums[end] += terms[at] + weights[at] + (bonus[at] if len(bonus) else 0)
            end += 1
        own = range(np.uint64(batch.offsets[document]), np.uint64(batch.offsets[document + 1]))
        for entry in own:
            term = ids[batch.ids[entry]]
            held[term, 0], held[term, 1] = batch.weights[entry], 1
        for pair in range(start, end):
            total = 0.0
            for entry in range(np.uint64(offsets[rows[pair]]), np.uint64(offsets[rows[pair] + 1])):
                product = np.float64(held[terms[entry], 0]) * np.float64(weights[entry])
                if len(bonus):
                    product += np.float64(held[terms[entry], 1] * bonus[entry])
                total += product
            sums[pair] = total
        for entry in own:
            term = ids[batch.ids[entry]]
            held[term, 0] = held[term, 1] = 0
    return sums


@kernel
def _add_dense(sums: Doubles, batch: Floats, documents: Ints, stored: Floats, rows: Ints) -> None:
    for pair in range(len(sums)):
        sums[pair] += np.dot(batch[documents[pair]], stored[rows[pair]])
