"""Rocchio vectors and automatic thresholds for a batch of profiles."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from filter_service.engine.epoch import Epoch
from filter_service.engine.learning.interests import DOWN, UP, Evidence, Interests
from filter_service.engine.rows import Learned, Rows
from filter_service.engine.vectors import Doubles, Ints, Vectors, offsets_of
from filter_service.engine.weighting import Weighting
from filter_service.settings.scoring import ScoringSettings

_CUT = float(np.log(0.5))


def confidence(margins: Doubles) -> Doubles:
    """The estimated chance of an up vote, for the margins of automatic profiles."""
    return np.asarray(expit(margins + _CUT))


class Learner:
    """Derives profiles under one epoch."""

    def __init__(self, epoch: Epoch, weighting: Weighting, settings: ScoringSettings) -> None:
        self._statistics, self._weighting, self._settings = epoch.statistics, weighting, settings
        sample = self._documents(epoch.sample)
        self._vocabulary = np.append(np.unique(sample.terms), np.iinfo(np.int64).max)
        self._postings = _matrix(sample, self._vocabulary).T.tocsr()

    def learn(self, interests: Interests) -> Learned:
        counts = interests.queries
        queries = _unit(self._weighting.queries(counts, self._statistics.frequencies(counts)))
        automatic = np.isnan(interests.thresholds)
        slopes, shifts = self._z(queries, 0.02)
        cuts = np.where(automatic, _CUT - 0.6 + 3.5 - 0.2 * shifts, interests.thresholds)
        rows = queries.row_numbers
        rocchio = [queries]
        weights = [queries.with_values(queries.values * np.where(automatic, 0.2 * slopes, 1)[rows])]
        bonus = [queries.with_values(2.4 * queries.values**2 * automatic[rows])]
        order = np.arange(len(queries))
        for place, evidence in interests.evidence.items():
            order[place] = len(queries) + len(rocchio) - 1
            vector, weight, extra, cut = self._voted(queries.take([place]), evidence)
            rocchio.append(vector)
            weights.append(weight if automatic[place] else vector)
            bonus.append(extra if automatic[place] else vector.with_values(0 * vector.values))
            cuts[place] = cut if automatic[place] else cuts[place]
        cuts -= 0.5 * interests.sensitivities * automatic
        kept = np.isfinite(cuts)
        return Learned(
            interests.profiles,
            Vectors.concat(rocchio).take(order),
            Rows(
                interests.profiles[kept],
                Vectors.concat(weights).take(order[kept]),
                Vectors.concat(bonus).take(order[kept]).values if automatic.any() else None,
                cuts[kept],
            ),
        )

    def _voted(self, query: Vectors, evidence: Evidence) -> tuple[Vectors, Vectors, Vectors, float]:
        documents = self._documents(Vectors.concat([evidence.examples, evidence.counts]))
        labels = np.concatenate([np.full(len(evidence.examples), UP), evidence.labels])
        terms = np.union1d(query.terms, documents.terms)
        matrix, asked = _matrix(documents, terms), _matrix(query, terms).toarray()[0]
        ups, downs = int(np.sum(labels == UP)), int(np.sum(labels == DOWN))
        liked = (labels == UP) @ matrix / max(ups, 1)
        disliked = (labels == DOWN) @ matrix / max(downs, 1)
        settings = self._settings
        rocchio = settings.alpha * asked + settings.beta * liked - settings.gamma * disliked
        trust, distrust = ups / (ups + 2), downs / (downs + 2)
        weights = np.zeros(len(terms))
        constant = -3.5 + 0.35 * np.log1p(ups) - 1.2 * trust
        for vector, factor, floor in (
            (asked, 0.2, 0.02),
            (liked, 0.9 * trust, 0.01),
            (disliked, -0.4 * distrust, 0.01),
        ):
            slope, shift = self._z(_row(terms, vector), floor)
            weights += factor * slope[0] * vector
            constant += factor * shift[0]
        row = Vectors(offsets_of([len(terms)]), terms, weights.astype(np.float32))
        return (
            _unit(_row(terms[rocchio > 0], rocchio[rocchio > 0])),
            row,
            row.with_values((2.4 - trust) * asked**2),
            _CUT - 0.6 / (1 + downs) - constant,
        )

    def _documents(self, counts: Vectors) -> Vectors:
        return self._weighting.documents(counts, self._statistics.frequencies(counts))

    def _z(self, vectors: Vectors, floor: float) -> tuple[Doubles, Doubles]:
        """The slope and shift that turn each row's product into a z-score over the sample."""
        scores = _matrix(vectors, self._vocabulary) @ self._postings
        size = max(scores.shape[1], 1)
        mean = scores.sum(axis=1) / size
        deviation = np.sqrt(np.maximum((scores * scores).sum(axis=1) / size - mean**2, 0))
        slope = 1 / (deviation + floor)
        return slope, -mean * slope


def _row(terms: Ints, values: Doubles) -> Vectors:
    return Vectors(offsets_of([len(terms)]), terms, values.astype(np.float32))


def _unit(vectors: Vectors) -> Vectors:
    rows = vectors.row_numbers
    norms = np.sqrt(np.bincount(rows, vectors.values.astype(np.float64) ** 2, len(vectors)))
    return vectors.with_values(vectors.values / np.where(norms > 0, norms, 1)[rows])


def _matrix(vectors: Vectors, vocabulary: Ints) -> Any:
    columns = np.searchsorted(vocabulary, vectors.terms)
    values = vectors.values.astype(np.float64) * (vocabulary[columns] == vectors.terms)
    return csr_array((values, columns, vectors.offsets), (len(vectors), len(vocabulary)))
