"""The forward index: vectors by row with their exact weights, for matches and scores."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from filter_service.engine.jit import kernel
from filter_service.engine.rows import Bonus
from filter_service.engine.vectors import Doubles, Flags, Floats, Ids, Ints, Vectors
from filter_service.engine.vocabulary import Vocabulary, look_up

_NO_BONUS = Bonus(np.empty(0, np.float32), np.empty(0, np.bool_))


class Entries(NamedTuple):
    """Compressed sparse rows over a vocabulary's ids, in a form that kernels take."""

    offsets: Ints
    ids: NDArray[Any]
    """Unsigned, of 16 or 32 bits."""
    weights: Floats
    bonuses: Floats
    earning: Flags
    """These two are as in `Bonus`, or empty."""


@dataclass(frozen=True, slots=True)
class ForwardIndex:
    """Of a block's profiles, or of a batch of documents: then a block looks each term up once."""

    vocabulary: Vocabulary
    entries: Entries
    dense: Floats | None

    @staticmethod
    def of(vectors: Vectors) -> "ForwardIndex":
        vocabulary = Vocabulary()
        entries = Entries(
            vectors.offsets, vocabulary.add(vectors.terms), vectors.values, *_NO_BONUS
        )
        return ForwardIndex(vocabulary, entries, vectors.dense)

    @staticmethod
    def over(vocabulary: Vocabulary, ids: Vectors, bonus: Bonus | None = None) -> "ForwardIndex":
        """From vectors that have the vocabulary's ids in place of terms."""
        given = bonus if bonus and bonus.amounts.any() else _NO_BONUS
        return ForwardIndex(
            vocabulary, Entries(ids.offsets, ids.terms, ids.values, *given), ids.dense
        )

    def __len__(self) -> int:
        return len(self.entries.offsets) - 1

    def between(self, first: int, end: int) -> "ForwardIndex":
        """Some of a batch's documents, without a copy."""
        entries = self.entries._replace(offsets=self.entries.offsets[first : end + 1])
        dense = None if self.dense is None else self.dense[first:end]
        return ForwardIndex(self.vocabulary, entries, dense)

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
    offsets, terms, weights, bonuses, earning = stored
    sums, spans = np.zeros(len(rows)), np.empty((len(rows), 2), np.uint64)
    for pair in range(len(rows)):
        spans[pair, 0], spans[pair, 1] = offsets[rows[pair]], offsets[rows[pair] + 1]
    held, has = np.zeros(size, np.float32), np.zeros(size, np.bool_)  # the document, by term
    end = 0
    while end < len(rows):
        start, document = end, documents[end]
        # Find the document's pairs, and prefetch: reads overlap where none waits for another.
        while end < len(rows) and documents[end] == document:
            if spans[end, 0] < spans[end, 1]:
                first, last = spans[end, 0], spans[end, 1] - np.uint64(1)
                middle = (first + last) >> np.uint64(1)
                sums[end] = weights[first] + weights[middle] + weights[last]
                sums[end] += np.float32(terms[first] + terms[last])
                if len(bonuses):
                    sums[end] += bonuses[rows[end]] + np.float32(earning[middle])
            end += 1
        own = range(np.uint64(batch.offsets[document]), np.uint64(batch.offsets[document + 1]))
        for entry in own:
            term = ids[batch.ids[entry]]
            held[term], has[term] = batch.weights[entry], True
        for pair in range(np.uint64(start), np.uint64(end)):
            total, earned = 0.0, 0
            for entry in range(spans[pair, 0], spans[pair, 1]):
                total += np.float64(held[terms[entry]]) * np.float64(weights[entry])
                if len(bonuses):
                    earned += int(has[terms[entry]] & earning[entry])
            sums[pair] = total + (earned * np.float64(bonuses[rows[pair]]) if len(bonuses) else 0.0)
        for entry in own:
            term = ids[batch.ids[entry]]
            held[term], has[term] = 0, False
    return sums


@kernel
def _add_dense(sums: Doubles, batch: Floats, documents: Ints, stored: Floats, rows: Ints) -> None:
    for pair in range(len(sums)):
        sums[pair] += np.dot(batch[documents[pair]], stored[rows[pair]])
