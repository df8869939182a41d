"""The epoch's sample: how ordinary documents score, which tells what a high score is."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from filter_service.engine.epoch import Epoch
from filter_service.engine.jit import kernel
from filter_service.engine.learning.judgments import Judgments
from filter_service.engine.vectors import Doubles, Floats, Ids, Ints, Vectors
from filter_service.engine.vocabulary import TermDictionary, invert, look_up
from filter_service.engine.weighting import Weighting, smoothed_idf

Slots = NDArray[np.uint16]
Postings = tuple[Ids, Slots, Floats]
"""Where those of each term's id start, their documents' slots in the sample, and their weights."""

USUAL_TERMS = 60
"""The distinct terms of an abstract or a short news item."""


class Background:
    """Everything is computed on first use."""

    def __init__(self, epoch: Epoch, weighting: Weighting) -> None:
        self._epoch, self._weighting = epoch, weighting

    def weigh(self, counts: Vectors) -> Vectors:
        return self._weighting.documents(counts, self._epoch.statistics.frequencies(counts))

    @property
    def documents(self) -> int:
        """How many the stream had at the epoch."""
        return self._epoch.statistics.documents

    @property
    def reliability(self) -> float:
        """From 0 to 1. A few dozen documents cannot show which words are rare."""
        return len(self.sample) ** 2 / (len(self.sample) ** 2 + 32**2)

    @property
    def mean_terms(self) -> float:
        statistics = self._epoch.statistics
        return (statistics.terms + USUAL_TERMS) / (statistics.documents + 1)

    def caution(self, terms: Doubles | float, youth: float) -> Doubles:
        """Chance gives higher scores than a small sample shows, and higher to short documents."""
        brevity = np.clip(USUAL_TERMS / terms, 1 / 3, 3)
        return np.asarray(brevity * (1 + youth / (len(self.sample) + 8)))

    def idf(self, terms: Ints) -> Doubles:
        return smoothed_idf(self._epoch.statistics.df(terms), self.documents)

    @cached_property
    def sample(self) -> Vectors:
        return self.weigh(self._epoch.sample)

    @cached_property
    def dense_moments(self) -> tuple[Doubles, Doubles]:
        """The mean and covariance of the sample's dense parts, which it must have."""
        dense = np.asarray(self.sample.dense, np.float64)
        mean = dense.mean(axis=0)
        return mean, (dense - mean).T @ (dense - mean) / len(dense)

    def judged(self, judgments: Judgments) -> tuple[Ints, Ints]:
        """The slots in the sample of each profile's judgments: offsets, and slots."""
        sampled = np.append(self._epoch.sampled, np.iinfo(np.int64).max)
        slots = np.searchsorted(sampled, judgments.documents)
        found = np.flatnonzero(sampled[slots] == judgments.documents)
        return np.searchsorted(found, judgments.offsets), slots[found]

    def moments(
        self, rows: Vectors, judged: tuple[Ints, Ints], cap: float
    ) -> tuple[Doubles, Doubles]:
        """The mean and mean square of each row's product with the sample's unjudged documents.

        A product counts as `cap` at most: those above are likely to be on the subject, and would
        make a common subject look ordinary.
        """
        size, ids = len(self.sample), self._ids(rows.terms)
        sums, squares = _moments(
            self._index[1], size, rows.offsets, ids, rows.values, *judged, np.float32(cap)
        )
        others = np.maximum(size - np.diff(judged[0]), 1)
        return sums / others, squares / others

    def scores(self, terms: Ints, weights: Floats) -> Floats:
        """One vector's product with each of the sample's documents."""
        scores = np.zeros(len(self.sample), np.float32)
        _add(self._index[1], self._ids(terms), weights, scores)
        return scores

    def _ids(self, terms: Ints) -> Ids:
        table, known, _ = self._index[0]
        return look_up(table, known, terms)

    @cached_property
    def _index(self) -> tuple[TermDictionary, Postings]:
        sample = self.sample
        dictionary, order = invert(sample.terms)
        slots = sample.row_numbers[order].astype(np.uint16)
        return dictionary, (dictionary.starts, slots, sample.values[order])


@kernel
def _add(postings: Postings, ids: Ids, weights: Floats, scores: Floats) -> None:
    starts, slots, values = postings
    for entry in range(len(ids)):
        term, weight = ids[entry], weights[entry]
        for posting in range(np.uint64(starts[term]), np.uint64(starts[term + 1])):
            scores[slots[posting]] += weight * values[posting]


@kernel
def _moments(
    postings: Postings,
    size: int,
    offsets: Ints,
    ids: Ids,
    weights: Floats,
    judged_offsets: Ints,
    judged: Ints,
    cap: np.float32,
) -> tuple[Doubles, Doubles]:
    sums, squares = np.zeros(len(offsets) - 1), np.zeros(len(offsets) - 1)
    scores = np.zeros(size, np.float32)
    for row in range(len(sums)):
        start, end = offsets[row], offsets[row + 1]
        if start == end or size == 0:
            continue
        _add(postings, ids[start:end], weights[start:end], scores)
        for place in range(judged_offsets[row], judged_offsets[row + 1]):
            scores[judged[place]] = 0
        total = square = np.int64(0)  # in fixed point, which the compiler may add in any order
        for slot in range(size):
            score = np.int64(np.int32(min(scores[slot], cap) * np.float32(1 << 18)))
            total, square, scores[slot] = total + score, square + score * score, 0
        sums[row], squares[row] = total / (1 << 18), square / (1 << 36)
    return sums, squares
