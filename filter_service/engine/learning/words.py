"""What shared words say about a document: four features, each linear in it."""

from dataclasses import dataclass

import numpy as np

from filter_service.engine.jit import kernel
from filter_service.engine.learning.background import Background
from filter_service.engine.learning.constants import Constants
from filter_service.engine.learning.decision import Feature
from filter_service.engine.learning.lexicon import Columns, Lexicon
from filter_service.engine.rows import Learned
from filter_service.engine.vectors import Doubles, Floats, Ints, Vectors

CENTROID_TERMS = 150
ROW_TERMS = 250
_WEIGHT = 0.1
"""A term's usual weight in a document, which puts a row's weights and bonuses on one scale."""


@dataclass(frozen=True)
class _Direction:
    """A feature's weights. With `presence` they count once for a term, whatever its weight."""

    columns: Ints | Columns
    owners: Ints
    values: Doubles
    presence: bool


@dataclass(frozen=True)
class Reading:
    """The features under one weighting of the liked ballots."""

    features: list[Feature]
    directions: list[_Direction]
    reach: Doubles
    """The share of the stream that speaks the liked documents' language, loosely put."""


class Words:
    def __init__(
        self, background: Background, typed: Vectors, lexicon: Lexicon, constants: Constants
    ) -> None:
        """`typed` has the queries as they were before any widening."""
        self.lexicon, queries, ballots = lexicon, lexicon.queries, lexicon.ballots
        self._background, self._ballots, self._constants = background, ballots, constants
        self._judged = background.judged(ballots)
        # A small sample understates how high an ordinary document can score.
        self._caution = 1 + constants.youth / (len(background.sample) + 8)
        # Short documents give high cosines by chance.
        self._caution *= background.brevity**constants.brevity
        mean, square = background.moments(queries, self._judged)
        deviation = np.sqrt(np.maximum(square - mean**2, 0))
        self.query_slope = 1 / (deviation + constants.query_floor * self._caution)
        self.query_shift = -mean * self.query_slope
        owners = queries.row_numbers
        shares = _shares(typed, queries)
        self.shortness = np.bincount(owners, shares**2, len(queries)).astype(np.float64)
        """1 for a query of one word, 1/2 for two of equal weight, and so on."""
        self._asked = [
            _Direction(lexicon.asked, owners, queries.values * self.query_slope[owners], False),
            _Direction(lexicon.asked, owners, shares, True),
        ]
        weights = np.zeros((len(lexicon.terms), 2), np.float32)
        weights[lexicon.asked] = np.transpose([each.values for each in self._asked])
        vectors = ballots.vectors
        self._met = _products(vectors.offsets, lexicon.columns, vectors.values, weights)

    def read(self, liking: Doubles) -> Reading:
        """`liking` says how far each ballot counts as liked."""
        ballots, lexicon, constants = self._ballots, self.lexicon, self._constants
        liked = ballots.total(liking)
        trust = liked / (liked + constants.trust_at)
        sums, holders = lexicon.sums(liking)
        kept = lexicon.heaviest(sums, CENTROID_TERMS)
        owners = np.repeat(
            np.arange(ballots.profiles), np.diff(np.searchsorted(kept, lexicon.starts))
        )
        rarity = self._background.idf(lexicon.terms[kept]) / 100
        centroid = sums[kept] / liked[owners]
        core = rarity * (holders[kept] / liked[owners]) ** 2
        centroid_slope, reach = self._slope(kept, centroid, constants.liked_floor, presence=False)
        core_slope, _ = self._slope(kept, core, constants.core_floor, presence=True)

        table = np.zeros((len(lexicon.terms), 3), np.float32)
        table[kept, 0], table[kept, 1], table[kept, 2] = sums[kept], holders[kept], rarity
        vectors = ballots.vectors
        near, shared = _left_out(vectors.offsets, lexicon.columns, vectors.values, table, liking)
        others = np.maximum(ballots.spread(liked) - liking, 0)
        doubt = others + ballots.spread(constants.trust_at)
        near *= ballots.spread(centroid_slope) / doubt
        shared *= ballots.spread(core_slope) / doubt / np.maximum(others, 1e-3)

        coverage = constants.coverage * (1 - constants.coverage_fade * trust)
        z = self._met[0] + ballots.spread(self.query_shift)
        return Reading(
            [
                Feature(z, constants.query, shift=self.query_shift),
                Feature(self._met[1], coverage, constants.coverage_variance),
                Feature(near, constants.liked, constants.liked_variance, grows=True),
                Feature(shared, constants.core, grows=True),
            ],
            [
                *self._asked,
                _Direction(kept, owners, centroid * (trust * centroid_slope)[owners], False),
                _Direction(kept, owners, core * (trust * core_slope)[owners], True),
            ],
            reach,
        )

    def fold(
        self, reading: Reading, coefficients: list[Doubles], pulls: Doubles
    ) -> tuple[Vectors, Floats]:
        """The rows' weights and bonuses, from the features and each ballot's own pull."""
        lexicon = self.lexicon
        weights, _ = lexicon.sums(pulls)
        bonus = np.zeros(len(weights))
        for direction, coefficient in zip(reading.directions, coefficients, strict=True):
            target = bonus if direction.presence else weights
            target[direction.columns] += direction.values * coefficient[direction.owners]
        # A term matters by its effect on a logit and by how often it comes up.
        met = np.bincount(lexicon.columns, minlength=len(weights))
        importance = (weights * _WEIGHT + bonus) ** 2 * met
        importance[lexicon.asked] = 1e30 * np.abs(bonus[lexicon.asked] + weights[lexicon.asked])
        limits = ROW_TERMS + lexicon.queries.lengths
        offsets, columns = lexicon.by_term(lexicon.heaviest(importance, limits))
        rows = Vectors(offsets, lexicon.terms[columns], weights[columns].astype(np.float32))
        return rows, bonus[columns].astype(np.float32)

    def _slope(
        self, columns: Ints, values: Doubles, floor: float, *, presence: bool
    ) -> tuple[Doubles, Doubles]:
        """One over the score of an ordinary document, and the share of those that score.

        The mean is weighted by score, so documents that share no word, such as those in
        another language, do not change it.
        """
        rows = self.lexicon.rows(columns, values)
        mean, square = self._background.moments(rows, self._judged, presence=presence)
        slope = 1 / (square / (mean + 1e-9) + floor * self._caution)
        return slope, (mean**2 + 1e-6) / (square + 2e-6)


def term_effects(learned: Learned) -> tuple[Ints, Floats]:
    """The terms of a lone automatic profile, and what one mention of each adds to its logit."""
    terms, weights = learned.rows.weights.row(0)
    bonus = 0 if learned.rows.bonus is None else learned.rows.bonus
    return terms, (weights * _WEIGHT + bonus).astype(np.float32)


def _shares(typed: Vectors, queries: Vectors) -> Doubles:
    """For each entry of the queries, its part of the sum of the typed terms' weights."""
    owners = typed.row_numbers
    totals = np.bincount(owners, typed.values, len(typed))
    shares = typed.values / np.where(totals > 0, totals, 1)[owners]
    if np.array_equal(typed.terms, queries.terms):
        return shares
    placed = np.zeros(len(queries.terms))
    for profile in range(len(typed)):
        _, ours, theirs = np.intersect1d(typed.row(profile)[0], queries.row(profile)[0], True, True)
        placed[queries.offsets[profile] + theirs] = shares[typed.offsets[profile] + ours]
    return placed


@kernel
def _products(offsets: Ints, columns: Columns, values: Floats, weights: Floats) -> Doubles:
    """Each ballot's product with one vector, and the sum of another over its terms."""
    products = np.zeros((2, len(offsets) - 1))
    for ballot in range(len(offsets) - 1):
        product, present = 0.0, 0.0
        for entry in range(offsets[ballot], offsets[ballot + 1]):
            product += weights[columns[entry], 0] * values[entry]
            present += weights[columns[entry], 1]
        products[0, ballot], products[1, ballot] = product, present
    return products


@kernel
def _left_out(
    offsets: Ints, columns: Columns, values: Floats, table: Floats, liking: Doubles
) -> tuple[Doubles, Doubles]:
    """Each ballot against the liked documents other than itself, as a new one would meet them."""
    near, shared = np.zeros(len(liking)), np.zeros(len(liking))
    for ballot in range(len(liking)):
        own, product, present = liking[ballot], 0.0, 0.0
        for entry in range(offsets[ballot], offsets[ballot + 1]):
            column, value = columns[entry], values[entry]
            product += max(table[column, 0] - own * value, 0.0) * value
            present += (table[column, 1] - own) ** 2 * table[column, 2]
        near[ballot], shared[ballot] = product, present
    return near, shared
