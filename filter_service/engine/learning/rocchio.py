"""Rocchio's formula: q' = alpha * q + beta * mean(liked) - gamma * mean(disliked)."""

import math

import numpy as np

from filter_service.engine.jit import kernel
from filter_service.engine.learning.batch import DOWN, UP
from filter_service.engine.learning.judgments import Judgments
from filter_service.engine.learning.lexicon import Lexicon
from filter_service.engine.vectors import Doubles, Floats, Ints, Vectors
from filter_service.settings.scoring import ScoringSettings


def formula(lexicon: Lexicon, settings: ScoringSettings, scales: Doubles) -> Doubles:
    """q' for each column, with each judgment's vector multiplied by its scale."""
    weights = lexicon.sums(_shares(lexicon.judgments, settings) * scales)
    weights[lexicon.query_columns] += settings.alpha * lexicon.queries.values
    return weights


def rocchio(lexicon: Lexicon, settings: ScoringSettings, limit: int) -> Vectors:
    """Over unit vectors. Keeps about `limit` of the heaviest positive terms, at unit length."""
    queries, judgments = lexicon.queries, lexicon.judgments
    weights = formula(
        lexicon, settings, _inverse_norms(judgments.vectors.offsets, judgments.vectors.values)
    )
    offsets, columns = lexicon.by_term(lexicon.heaviest(weights, limit + queries.lengths))
    moved = unit(Vectors(offsets, lexicon.terms[columns], weights[columns].astype(np.float32)))
    if queries.dense is None:
        return moved
    judged = judgments.dense_sums(_shares(judgments, settings), queries.dense.shape[1])
    return moved.with_dense((settings.alpha * queries.dense + judged).astype(np.float32))


def _shares(judgments: Judgments, settings: ScoringSettings) -> Doubles:
    liked, disliked = (judgments.shares(judgments.labels == label) for label in (UP, DOWN))
    return settings.beta * liked - settings.gamma * disliked


def unit(vectors: Vectors) -> Vectors:
    scales = _inverse_norms(vectors.offsets, vectors.values)
    return vectors.with_values(vectors.values * np.repeat(scales, vectors.lengths))


@kernel
def _inverse_norms(offsets: Ints, values: Floats) -> Doubles:
    scales = np.zeros(len(offsets) - 1)
    for row in range(len(scales)):
        squares = 0.0
        for value in values[offsets[row] : offsets[row + 1]]:
            squares += float(value) * value
        if squares > 0:
            scales[row] = 1 / math.sqrt(squares)
    return scales
