"""The automatic threshold: each profile's decision, folded into one row and one cut."""

import numpy as np

from filter_service.engine.learning.background import Background
from filter_service.engine.learning.constants import Constants
from filter_service.engine.learning.decision import BREAK_EVEN, Feature, correct, logits
from filter_service.engine.learning.drift import standing
from filter_service.engine.learning.exploring import exploration
from filter_service.engine.learning.interests import PASSED, UP
from filter_service.engine.learning.lexicon import Lexicon
from filter_service.engine.learning.meanings import Meanings
from filter_service.engine.learning.passed import read_passed
from filter_service.engine.learning.words import Words
from filter_service.engine.vectors import Doubles, Floats, Vectors


def decide(
    background: Background, typed: Vectors, lexicon: Lexicon, constants: Constants
) -> tuple[Vectors, Floats, Doubles]:
    """Each profile's weights, bonuses and cut. `typed` has the queries before any widening."""
    queries, ballots = lexicon.queries, lexicon.ballots
    words = Words(background, typed, lexicon, constants)
    meanings = None
    if queries.dense is not None:
        meanings = Meanings(background, queries, ballots, constants, queries.dense.shape[1])
    base = Feature(np.ones(len(ballots.labels)), constants.base, constants.base_variance, shift=1)

    def read(weights: Doubles) -> list[Feature]:
        liking = np.maximum(weights, 0) / (1 + ballots.ages / ballots.spread(constants.recent_at))
        return [base, *words.read(liking), *(meanings.read(liking) if meanings else [])]

    weights = ballots.labels * standing(lexicon)  # how much of a vote each ballot is, signed
    wanted = weights * (ballots.labels == UP)
    features = read(weights)
    if (ballots.labels == PASSED).any():
        implied, likely = read_passed(ballots, logits(ballots, features), constants)
        weights, wanted = weights + implied, wanted + likely
        if (implied > 0).any():
            features = read(weights)

    features, residuals = correct(
        ballots,
        features,
        weights,
        (lexicon.columns, len(lexicon.terms), constants.term_variance),
        (meanings.centred, constants.dense_variance) if meanings else None,
    )
    explore = exploration(
        ballots, wanted, logits(ballots, features), words.shortness, background.documents, constants
    )
    cuts = BREAK_EVEN - explore - sum(each.shift * each.coefficient for each in features)

    # Until someone votes down, a profile gets all that a search for its words would find.
    base, query, coverage = features[:3]
    least = base.coefficient + query.coefficient * words.faint_z + coverage.coefficient
    lacking = np.maximum(BREAK_EVEN - explore - least, 0) * (constants.coverage > 0)
    lacking /= (1 + ballots.total(np.maximum(-weights, 0))) ** 2
    pulls = residuals * ballots.spread(constants.term_variance)
    rows, bonus = words.fold(features, coverage.coefficient + lacking, pulls)
    if meanings is None:
        return rows, bonus, cuts
    dense, centring = meanings.fold(features, residuals * ballots.spread(constants.dense_variance))
    return rows.with_dense(dense), bonus, cuts - centring
