"""The automatic threshold: each profile's decision, folded into one row and one cut."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from filter_service.engine.learning.background import Background
from filter_service.engine.learning.ballots import EXAMPLE, Ballots
from filter_service.engine.learning.constants import Constants
from filter_service.engine.learning.decision import BREAK_EVEN, Feature, correct, prior_logits
from filter_service.engine.learning.drift import standing
from filter_service.engine.learning.interests import DOWN, PASSED, UP
from filter_service.engine.learning.lexicon import Lexicon
from filter_service.engine.learning.meanings import Meanings
from filter_service.engine.learning.passed import read_passed
from filter_service.engine.learning.words import Reading, Words
from filter_service.engine.vectors import Doubles, Floats, Vectors

_FAINT = 0.05
"""The cosine at which a document that has all of a query's words is sure to alert a new profile."""


def decide(
    background: Background, typed: Vectors, lexicon: Lexicon, constants: Constants
) -> tuple[Vectors, Floats, Doubles]:
    """Each profile's weights, bonuses and cut. `typed` has the queries before any widening."""
    queries, ballots = lexicon.queries, lexicon.ballots
    words = Words(background, typed, lexicon, constants)
    meanings = None
    if queries.dense is not None:
        meanings = Meanings(background, queries, ballots, constants, queries.dense.shape[1])

    def read(
        weights: Doubles, wanted: Doubles
    ) -> tuple[list[Feature], Reading, list[Doubles], Doubles]:
        liking = np.maximum(weights, 0)
        reading = words.read(liking)
        more, directions = meanings.read(liking) if meanings else ([], [])
        common = _commonness(ballots, wanted, reading.reach)
        growth = 1 + constants.commonness * common
        base = Feature(np.ones(len(weights)), constants.base, constants.base_variance, shift=1)
        features = [
            replace(each, prior=each.prior * growth) if each.grows else each
            for each in (base, *reading.features, *more)
        ]
        return features, reading, directions, common

    stands = standing(lexicon)
    weights = ballots.labels * stands  # how much of a vote each ballot is, signed
    wanted = (ballots.labels == UP) * stands
    features, reading, directions, common = read(weights, wanted)
    if (ballots.labels == PASSED).any():
        implied, likely = read_passed(ballots, prior_logits(ballots, features), constants)
        weights, wanted = weights + implied, wanted + likely
        features, reading, directions, common = read(weights, wanted)

    coefficients, residuals = correct(
        ballots,
        features,
        weights,
        (lexicon.columns, len(lexicon.terms), constants.term_variance),
        (meanings.centred, constants.dense_variance) if meanings else None,
    )
    constant = sum(each.shift * value for each, value in zip(features, coefficients, strict=True))
    split = 1 + len(reading.features)
    pulls = residuals * ballots.spread(constants.term_variance)
    rows, bonus = words.fold(reading, coefficients[1:split], pulls)
    if meanings:
        pulls = residuals * ballots.spread(constants.dense_variance)
        part, centring = meanings.fold(directions, coefficients[split:], pulls)
        rows, constant = rows.with_dense(part), constant + centring

    moved = [replace(each, prior=value) for each, value in zip(features, coefficients, strict=True)]
    logits = prior_logits(ballots, moved)
    explore = _exploration(
        ballots, wanted, logits, words.shortness, common, background.documents, constants
    )
    faint = constants.query * np.maximum(_FAINT * words.query_slope + words.query_shift, 0)
    lacking = (BREAK_EVEN - constants.base - constants.coverage - faint) * (constants.coverage > 0)
    explore = np.maximum(explore, lacking / (1 + ballots.total(np.abs(weights))))
    return rows, bonus, BREAK_EVEN - explore - constant


def _commonness(ballots: Ballots, wanted: Doubles, reach: Doubles) -> Doubles:
    """log(1 + the percentage of the documents within reach that turned out to be wanted)."""
    stored = np.flatnonzero(ballots.documents != EXAMPLE)
    bounds = np.searchsorted(stored, ballots.offsets)
    numbers = np.append(ballots.documents[stored], 0)
    span = np.where(np.diff(bounds) > 0, numbers[bounds[1:] - 1] - numbers[bounds[:-1]], 0)
    found = np.maximum(ballots.total(wanted * (ballots.documents != EXAMPLE)) - 1, 0)
    return np.asarray(np.log1p(np.minimum(100 * found / (span * reach + 60), 50)))


def _exploration(
    ballots: Ballots,
    wanted: Doubles,
    logits: Doubles,
    shortness: Doubles,
    common: Doubles,
    documents: int,
    constants: Constants,
) -> Doubles:
    """How far below break-even a profile alerts, to learn what it would otherwise never see."""
    found = ballots.total(wanted)
    # Without votes a profile cannot mend a mistake until the next epoch, which is this far off.
    brief = 1 / (1 + documents / constants.long_epoch_at)
    corrects = ballots.total(ballots.labels == DOWN) > 0
    keen = (
        (constants.explore + constants.explore_short * shortness) * brief
        + (constants.explore_voted + constants.explore_voted_short * shortness) * corrects
        + (constants.explore_liked + constants.explore_common * common) * found / (found + 1)
    )
    risky = expit(ballots.spread(constants.explore_edge) - logits)
    right = ballots.total(risky * wanted)
    wrong = ballots.total(risky * (ballots.labels != UP) * (1 - wanted))
    loss = np.maximum(wrong - constants.reward * right, 0)
    patience = (
        constants.patience + constants.patience_short * shortness + constants.patience_found * found
    )
    return np.asarray(
        keen * np.exp(-loss / patience) / (1 + (right + wrong) / constants.settled_at)
    )
