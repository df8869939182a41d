"""What a dense space says about a document: its nearness to the query and to the liked."""

from dataclasses import replace

import numpy as np

from filter_service.engine.learning.background import Background
from filter_service.engine.learning.constants import Constants
from filter_service.engine.learning.decision import Feature
from filter_service.engine.learning.judgments import Judgments
from filter_service.engine.vectors import Doubles, Floats, Vectors

# The cosines of unrelated texts, which count as this many documents beside the sample's.
_MEAN, _DEVIATION, _DOCUMENTS = 0.05, 0.05, 12
_PARAPHRASE = 0.38
"""How far the cosine of a paraphrase lies above the mean."""


class DenseFeatures:
    def __init__(
        self,
        background: Background,
        queries: Vectors,
        judgments: Judgments,
        constants: Constants,
        shortness: Doubles,
    ) -> None:
        dimensions = 0 if queries.dense is None else queries.dense.shape[1]
        self._shortness = shortness
        self._floor = constants.dense_floor * background.caution(background.mean_terms, 0)
        self._judgments, self._constants, self._dimensions = judgments, constants, dimensions
        self._documents = judgments.vectors.dense_or_zeros(dimensions)
        self._queries = queries.dense_or_zeros(dimensions).astype(np.float64)
        self._known, self._mean, self._covariance = 0.0, np.zeros(dimensions), None
        if background.sample.dense is not None and len(background.sample):
            self._known = len(background.sample) / (len(background.sample) + _DOCUMENTS)
            self._mean, self._covariance = background.dense_moments
        self._slope, self._shift = self._standard(self._queries)

    @property
    def centred(self) -> Floats:
        """The judgments, less what all documents have in common."""
        return self._documents - self._mean.astype(np.float32)

    def features(self, relevance: Doubles) -> list[Feature]:
        """Two z-scores. `relevance` says how far each judgment counts as liked."""
        judgments, constants = self._judgments, self._constants
        slope, shift = self._slope, self._shift
        query_weights = self._queries * slope[:, None]
        z = self._products(query_weights) + judgments.spread(shift)

        liked = judgments.total(relevance)
        trust = liked / (liked + constants.trust_at)
        sums = judgments.dense_sums(relevance, self._dimensions)
        centroid = sums / np.maximum(liked, 1e-9)[:, None]
        liked_slope, liked_shift = self._standard(centroid)
        others = np.maximum(judgments.spread(liked) - relevance, 0)
        own = relevance * np.einsum("ij,ij->i", self._documents, self._documents)
        near = (self._products(sums) - own) * judgments.spread(liked_slope)
        near += others * judgments.spread(liked_shift)
        near /= others + judgments.spread(constants.trust_at)
        return [
            Feature(
                z,
                constants.dense_query
                * np.exp(constants.dense_short * self._shortness)
                * (1 - constants.dense_fade * trust),
                shift=shift,
                dense=query_weights,
            ),
            Feature(
                near,
                constants.dense_liked,
                constants.dense_liked_variance,
                shift=trust * liked_shift,
                dense=centroid * (trust * liked_slope)[:, None],
            ),
        ]

    def with_floor(self, query: Feature, votes: Doubles, cuts: Doubles) -> Feature:
        """Raises the query's coefficient so that a paraphrase of a word or two alerts.

        With n down votes, 1 / (1 + n)² of the rise is left.
        """
        rise = np.maximum(cuts / (_PARAPHRASE * self._slope) - query.coefficient, 0)
        rise *= self._constants.paraphrases * np.minimum(2 * self._shortness, 1) ** 2
        downs = self._judgments.total(np.maximum(-votes, 0))
        return replace(query, coefficient=query.coefficient + rise / (1 + downs) ** 2)

    def fold(self, features: list[Feature], residuals: Doubles) -> tuple[Floats, Doubles]:
        """The rows' dense weights, and what centring adds to their logits."""
        pulls = residuals * self._judgments.spread(self._constants.dense_variance)
        weights = self._judgments.dense_sums(pulls, self._dimensions)
        weights -= self._judgments.total(pulls)[:, None] * self._mean
        constant = -(weights @ self._mean)
        for feature in features:
            if feature.dense is not None:
                weights += feature.dense * np.reshape(feature.coefficient, (-1, 1))
        return weights.astype(np.float32), constant

    def _products(self, vectors: Doubles) -> Doubles:
        own = vectors.astype(np.float32)[self._judgments.owners]
        return np.asarray(np.einsum("ij,ij->i", self._documents, own), np.float64)

    def _standard(self, vectors: Doubles) -> tuple[Doubles, Doubles]:
        """The slope and shift that turn a product with each vector into a z-score."""
        lengths, assumed = np.linalg.norm(vectors, axis=1), 1 - self._known
        mean = self._known * (vectors @ self._mean) + assumed * _MEAN * lengths
        variance = assumed * (_DEVIATION * lengths) ** 2
        if self._covariance is not None:
            variance += self._known * np.einsum("ij,ij->i", vectors @ self._covariance, vectors)
        slope = 1 / (np.sqrt(np.maximum(variance, 0)) + self._floor)
        return slope, -mean * slope
