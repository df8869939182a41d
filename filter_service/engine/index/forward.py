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
    sums = np.empty(len(rows))
    weight = np.zeros(size, np.float32)
    last_seen_in = np.full(size, -1, np.int32)  # spares clearing `weight` between documents
    for pair in range(len(rows)):
        document = documents[pair]
        if pair == 0 or document != documents[pair - 1]:
            for at in range(batch.offsets[document], batch.offsets[document + 1]):
                weight[ids[batch.ids[at]]] = batch.weights[at]
                last_seen_in[ids[batch.ids[at]]] = document
        total = 0.0
        first, last = stored.offsets[rows[pair]], stored.offsets[rows[pair] + 1]
        for entry in range(np.uint64(first), np.uint64(last)):
            term = stored.ids[entry]
            product = np.float64(weight[term]) * stored.weights[entry]
            if len(stored.bonus):
                product += stored.bonus[entry]
            total += product * (last_seen_in[term] == document)
        sums[pair] = total
    return sums


@kernel
def _add_dense(sums: Doubles, batch: Floats, documents: Ints, stored: Floats, rows: Ints) -> None:
    for pair in range(len(sums)):
        sums[pair] += np.dot(batch[documents[pair]], stored[rows[pair]])
