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
    base = Feature(
        np.ones(len(ballots.labels)),
        constants.base + constants.short_base * words.shortness,
        constants.base_variance * np.exp(constants.short_doubt * words.shortness),
        shift=1,
    )

    def read(weights: Doubles) -> list[Feature]:
        liking = np.maximum(weights, 0)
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
    constant = sum(each.shift * each.coefficient for each in features)
    rows, bonus = words.fold(features, residuals * ballots.spread(constants.term_variance))
    if meanings:
        pulls = residuals * ballots.spread(constants.dense_variance)
        part, centring = meanings.fold(features, pulls)
        rows, constant = rows.with_dense(part), constant + centring

    unseen = logits(ballots, features)
    explore = exploration(ballots, wanted, unseen, words.shortness, background.documents, constants)
    # Until votes say otherwise, a profile gets all that a search for its words would find.
    lacking = (BREAK_EVEN - base.coefficient - words.all_words) * (constants.coverage > 0)
    votes = ballots.total(np.abs(weights))
    explore += np.maximum(lacking - explore, 0) / (1 + votes) ** 2
    return rows, bonus, BREAK_EVEN - explore - constant
