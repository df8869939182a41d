"""Epochs: frozen statistics and a sample of the stream, which profiles are derived from."""

from dataclasses import dataclass

import numpy as np

from filter_service.engine.statistics import CollectionStatistics, FrozenStatistics
from filter_service.engine.vectors import Ints, Vectors

SAMPLE_SIZE = 2000
LONGEST = 1_000_000


@dataclass(frozen=True, eq=False)
class Epoch:
    number: int
    statistics: CollectionStatistics
    sampled: Ints
    """The sequence numbers of the sample's documents, ascending."""
    sample: Vectors
    """Their term counts."""

    @staticmethod
    def of(number: int, sampled: Ints, sample: Vectors) -> "Epoch":
        """With the statistics of its sample alone."""
        return Epoch(number, FrozenStatistics.of(sample), sampled, sample)


def next_epoch_at(documents: int) -> int:
    """The N at which the epoch after one taken at N = `documents` is due."""
    return min(1 << documents.bit_length(), documents + LONGEST)


def choose_sample(last: int) -> Ints:
    """Sequence numbers up to `last`, drawn evenly from the latest million."""
    span = min(last, LONGEST)
    drawn = np.random.default_rng(last).choice(span, min(span, SAMPLE_SIZE), replace=False)
    return np.sort(last - drawn)
