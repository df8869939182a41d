"""The automatic threshold: each profile's decision, folded into one row and one cut."""

from dataclasses import replace

import numpy as np

from filter_service.engine.learning.background import Background
from filter_service.engine.learning.batch import SKIPPED, UP
from filter_service.engine.learning.constants import Constants
from filter_service.engine.learning.decision import BREAK_EVEN, Feature, correct, logits
from filter_service.engine.learning.dense import DenseFeatures
from filter_service.engine.learning.drift import retention
from filter_service.engine.learning.exploration import exploration
from filter_service.engine.learning.implicit import implicit_feedback
from filter_service.engine.learning.lexical import LexicalFeatures
from filter_service.engine.learning.lexicon import Lexicon
from filter_service.engine.vectors import Doubles, Floats, Vectors


def decide(
    background: Background, typed: Vectors, lexicon: Lexicon, constants: Constants
) -> tuple[Vectors, Floats, Doubles]:
    """Each profile's weights, bonuses and cut. `typed` has the queries before any expansion."""
    queries, judgments = lexicon.queries, lexicon.judgments
    lexical = LexicalFeatures(background, typed, lexicon, constants)
    dense = None
    if queries.dense is not None:
        dense = DenseFeatures(background, queries, judgments, constants, lexical.shortness)
    base = Feature(np.ones(len(judgments.labels)), constants.base, constants.base_variance, shift=1)

    def features_for(weights: Doubles) -> list[Feature]:
        relevance = np.maximum(weights, 0) / (
            1 + judgments.ages / judgments.spread(constants.recent_at)
        )
        return [base, *lexical.features(relevance), *(dense.features(relevance) if dense else [])]

    weights = judgments.labels * retention(lexicon)  # how much of a vote each judgment is, signed
    wanted = weights * (judgments.labels == UP)
    features = features_for(weights)
    if (judgments.labels == SKIPPED).any():
        implied, likely = implicit_feedback(judgments, logits(judgments, features), constants)
        weights, wanted = weights + implied, wanted + likely
        if (implied > 0).any():
            features = features_for(weights)

    variances = lexical.variances(weights)
    features, residuals = correct(
        judgments,
        features,
        weights,
        (lexicon.columns, variances),
        (dense.centred, constants.dense_variance) if dense else None,
    )
    explore = exploration(
        judgments,
        wanted,
        logits(judgments, features),
        lexical.shortness,
        background.documents,
        constants,
    )

    # Until someone votes down, a profile gets all that a search for its query would find.
    base, query, coverage = features[:3]
    recall_weight = 1 / (1 + judgments.total(np.maximum(-weights, 0))) ** 2
    needed = BREAK_EVEN - explore - base.coefficient
    shortfall = needed - query.coefficient * lexical.weak_z - coverage.coefficient
    covered = coverage.coefficient + recall_weight * np.maximum(shortfall, 0) * (
        constants.coverage > 0
    )
    rows, bonus = lexical.fold(features, covered, residuals, variances)
    if dense is None:
        return rows, bonus, BREAK_EVEN - explore - _shift(features)

    # Or, for a query of a word or two, that a search for its meaning would.
    dense_query = features[-2]
    shortfall = (
        needed - query.coefficient * query.shift
    ) / dense.paraphrase_z - dense_query.coefficient
    shortfall *= recall_weight * np.minimum(2 * lexical.shortness, 1) ** 2 * constants.paraphrases
    features[-2] = replace(
        dense_query, coefficient=dense_query.coefficient + np.maximum(shortfall, 0)
    )
    dense_rows, centring = dense.fold(
        features, residuals * judgments.spread(constants.dense_variance)
    )
    return rows.with_dense(dense_rows), bonus, BREAK_EVEN - explore - _shift(features) - centring


def _shift(features: list[Feature]) -> Doubles:
    """The logit of a document of zeros."""
    return np.asarray(sum(each.shift * each.coefficient for each in features))
