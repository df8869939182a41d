"""The automatic threshold: each profile's decision, folded into one row and one cut."""

from dataclasses import replace

import numpy as np

from filter_service.engine.learning.background import Background
from filter_service.engine.learning.batch import SKIPPED, UP
from filter_service.engine.learning.constants import Constants
from filter_service.engine.learning.decision import BREAK_EVEN, Feature, correct, logits
from filter_service.engine.learning.dense import DenseFeatures
from filter_service.engine.learning.drift import standing
from filter_service.engine.learning.exploration import exploration
from filter_service.engine.learning.implicit import read_passed
from filter_service.engine.learning.lexical import LexicalFeatures
from filter_service.engine.learning.lexicon import Lexicon
from filter_service.engine.vectors import Doubles, Floats, Vectors


def decide(
    background: Background, typed: Vectors, lexicon: Lexicon, constants: Constants
) -> tuple[Vectors, Floats, Doubles]:
    """Each profile's weights, bonuses and cut. `typed` has the queries before any widening."""
    queries, ballots = lexicon.queries, lexicon.ballots
    words = LexicalFeatures(background, typed, lexicon, constants)
    meanings = None
    if queries.dense is not None:
        meanings = DenseFeatures(background, queries, ballots, constants, words.shortness)
    base = Feature(np.ones(len(ballots.labels)), constants.base, constants.base_variance, shift=1)

    def read(weights: Doubles) -> list[Feature]:
        liking = np.maximum(weights, 0) / (1 + ballots.ages / ballots.spread(constants.recent_at))
        return [base, *words.read(liking), *(meanings.read(liking) if meanings else [])]

    weights = ballots.labels * standing(lexicon)  # how much of a vote each ballot is, signed
    wanted = weights * (ballots.labels == UP)
    features = read(weights)
    if (ballots.labels == SKIPPED).any():
        implied, likely = read_passed(ballots, logits(ballots, features), constants)
        weights, wanted = weights + implied, wanted + likely
        if (implied > 0).any():
            features = read(weights)

    variances = words.variances(weights)
    features, residuals = correct(
        ballots,
        features,
        weights,
        (lexicon.columns, variances),
        (meanings.centred, constants.dense_variance) if meanings else None,
    )
    explore = exploration(
        ballots, wanted, logits(ballots, features), words.shortness, background.documents, constants
    )

    # Until someone votes down, a profile gets all that a search for its query would find.
    base, query, coverage = features[:3]
    faith = 1 / (1 + ballots.total(np.maximum(-weights, 0))) ** 2
    needed = BREAK_EVEN - explore - base.coefficient
    lacking = needed - query.coefficient * words.faint_z - coverage.coefficient
    covered = coverage.coefficient + faith * np.maximum(lacking, 0) * (constants.coverage > 0)
    rows, bonus = words.fold(features, covered, residuals, variances)
    if meanings is None:
        return rows, bonus, BREAK_EVEN - explore - _shift(features)

    # Or, for a query of a word or two, that a search for its meaning would.
    meant = features[-2]
    lacking = (needed - query.coefficient * query.shift) / meanings.plain_z - meant.coefficient
    lacking *= faith * np.minimum(2 * words.shortness, 1) ** 2 * constants.paraphrases
    features[-2] = replace(meant, coefficient=meant.coefficient + np.maximum(lacking, 0))
    dense, centring = meanings.fold(features, residuals * ballots.spread(constants.dense_variance))
    return rows.with_dense(dense), bonus, BREAK_EVEN - explore - _shift(features) - centring


def _shift(features: list[Feature]) -> Doubles:
    """The logit of a document of zeros."""
    return np.asarray(sum(each.shift * each.coefficient for each in features))
