"""Weightings whose vectors have a dense part beside their terms."""

from functools import cached_property

import numpy as np

from filter_service.engine.epoch import Epoch
from filter_service.engine.retrieval.algebra import unit_rows
from filter_service.engine.retrieval.latent import SMALLEST_SAMPLE, Latent
from filter_service.engine.statistics import Frequencies
from filter_service.engine.vectors import Doubles, Vectors, offsets_of
from filter_service.engine.weighting import Weighting
from filter_service.settings.scoring import ScoringSettings


class EmbeddedWeighting(Weighting):
    """Embeddings come with the counts. A score gives their cosine this `share`."""

    def __init__(self, settings: ScoringSettings, share: float) -> None:
        super().__init__(settings.weighting, settings)
        self._share = share

    def blend(self, rocchio: Vectors) -> Vectors:
        return _interpolated(rocchio, np.full(len(rocchio), self._share))


class LatentWeighting(Weighting):
    """Folds weights into the epoch's latent space, which is fitted on first use."""

    def __init__(self, settings: ScoringSettings, epoch: Epoch) -> None:
        super().__init__(settings.weighting, settings)
        self._epoch, self._dimensions = epoch, settings.lsi_dimensions

    def documents(self, counts: Vectors, frequencies: Frequencies) -> Vectors:
        return self._folded(super().documents(counts, frequencies))

    def queries(self, counts: Vectors, frequencies: Frequencies) -> Vectors:
        return self._folded(super().queries(counts, frequencies))

    def blend(self, rocchio: Vectors) -> Vectors:
        """Words that the sample lacks would be lost in its space, so they keep their share."""
        if self._latent is None:
            return rocchio
        return _interpolated(rocchio, self._latent.known_share(rocchio).round(4))

    def _folded(self, weights: Vectors) -> Vectors:
        return weights if self._latent is None else weights.with_dense(self._latent.fold(weights))

    @cached_property
    def _latent(self) -> Latent | None:
        sample = self._epoch.sample
        if len(sample) < SMALLEST_SAMPLE:
            return None
        weights = super().documents(sample, self._epoch.statistics.frequencies(sample))
        return Latent(weights, self._dimensions)


def _interpolated(rocchio: Vectors, shares: Doubles) -> Vectors:
    """share * the dense cosine + (1 - share) * that of the words. A lone part takes it all."""
    if rocchio.dense is None:
        return rocchio
    dense = unit_rows(rocchio.dense)
    shares = np.where(rocchio.lengths > 0, shares, 1) * dense.any(axis=1)
    rows = rocchio.row_numbers
    kept = shares[rows] < 1
    return Vectors(
        offsets_of(rocchio.lengths * (shares < 1)),
        rocchio.terms[kept],
        (rocchio.values * (1 - shares[rows]))[kept].astype(np.float32),
        (dense * shares[:, None]).astype(np.float32),
    )
