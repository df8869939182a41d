"""What a dense space says about a document: its nearness to the query and to the liked."""

import numpy as np

from filter_service.engine.learning.background import Background
from filter_service.engine.learning.constants import Constants
from filter_service.engine.learning.decision import Feature
from filter_service.engine.learning.judgments import Judgments
from filter_service.engine.vectors import Doubles, Floats, Vectors

# The cosines of unrelated texts, which count as this many documents beside the sample's.
_MEAN, _DEVIATION, _DOCUMENTS = 0.05, 0.05, 12
_PLAIN = 0.38
"""How far the cosine of a paraphrase lies above the mean."""


class DenseFeatures:
    def __init__(
        self,
        background: Background,
        queries: Vectors,
        ballots: Judgments,
        constants: Constants,
        shortness: Doubles,
    ) -> None:
        dimensions = 0 if queries.dense is None else queries.dense.shape[1]
        self._shortness = shortness
        self._floor = constants.dense_floor * background.caution(background.mean_terms, 0)
        self._ballots, self._constants, self._dimensions = ballots, constants, dimensions
        self._documents = ballots.vectors.dense_or_zeros(dimensions)
        self._queries = queries.dense_or_zeros(dimensions).astype(np.float64)
        self._known, self._mean, self._covariance = 0.0, np.zeros(dimensions), None
        if background.sample.dense is not None and len(background.sample):
            self._known = len(background.sample) / (len(background.sample) + _DOCUMENTS)
            self._mean, self._covariance = background.dense_moments
        self._slope, self._shift = self._standard(self._queries)
        self.plain_z = _PLAIN * self._slope
        """The z-score of a document that says in other words what the query says."""

    @property
    def centred(self) -> Floats:
        """The ballots, less what all documents have in common."""
        return self._documents - self._mean.astype(np.float32)

    def read(self, liking: Doubles) -> list[Feature]:
        """Two z-scores. `liking` says how far each ballot counts as liked."""
        ballots, constants = self._ballots, self._constants
        slope, shift = self._slope, self._shift
        asked = self._queries * slope[:, None]
        z = self._products(asked) + ballots.spread(shift)

        liked = ballots.total(liking)
        trust = liked / (liked + constants.trust_at)
        sums = ballots.dense_sums(liking, self._dimensions)
        centroid = sums / np.maximum(liked, 1e-9)[:, None]
        liked_slope, liked_shift = self._standard(centroid)
        others = np.maximum(ballots.spread(liked) - liking, 0)
        own = liking * np.einsum("ij,ij->i", self._documents, self._documents)
        near = (self._products(sums) - own) * ballots.spread(liked_slope)
        near += others * ballots.spread(liked_shift)
        near /= others + ballots.spread(constants.trust_at)
        return [
            Feature(
                z,
                constants.dense_query
                * np.exp(constants.dense_short * self._shortness)
                * (1 - constants.dense_fade * trust),
                shift=shift,
                dense=asked,
            ),
            Feature(
                near,
                constants.dense_liked,
                constants.dense_liked_variance,
                shift=trust * liked_shift,
                dense=centroid * (trust * liked_slope)[:, None],
            ),
        ]

    def fold(self, features: list[Feature], pulls: Doubles) -> tuple[Floats, Doubles]:
        """The rows' dense weights, and what centring adds to their logits."""
        weights = self._ballots.dense_sums(pulls, self._dimensions)
        weights -= self._ballots.total(pulls)[:, None] * self._mean
        constant = -(weights @ self._mean)
        for feature in features:
            if feature.dense is not None:
                weights += feature.dense * np.reshape(feature.coefficient, (-1, 1))
        return weights.astype(np.float32), constant

    def _products(self, vectors: Doubles) -> Doubles:
        own = vectors.astype(np.float32)[self._ballots.owners]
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
