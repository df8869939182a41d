"""What shared words say about a document: four features, each linear in it."""

from dataclasses import replace

import numpy as np

from filter_service.engine.jit import kernel
from filter_service.engine.learning.background import Background
from filter_service.engine.learning.constants import Constants
from filter_service.engine.learning.decision import Feature, TermWeights
from filter_service.engine.learning.lexicon import Columns, Lexicon
from filter_service.engine.rows import Learned
from filter_service.engine.vectors import Doubles, Floats, Ints, Vectors

CENTROID_TERMS = 150
ROW_TERMS = 250
_WEIGHT = 0.1
"""A term's usual weight in a document, which puts a row's weights and bonuses on one scale."""
_FAINT = 0.05
"""The cosine of a short query with a long document that has its words a few times."""
_LEVEL = 0.05
"""An ordinary document's usual product with a centroid."""


class Words:
    def __init__(
        self, background: Background, typed: Vectors, lexicon: Lexicon, constants: Constants
    ) -> None:
        """`typed` has the queries as they were before any widening."""
        queries, ballots = lexicon.queries, lexicon.ballots
        self._background, self._lexicon, self._constants = background, lexicon, constants
        self._judged = background.judged(ballots)
        # Chance gives higher scores than a small sample shows, and higher ones to short documents.
        self._caution = (1 + constants.youth / (len(background.sample) + 8)) * background.brevity

        owners, shares = queries.row_numbers, _shares(typed, queries, constants.evenness)
        self.shortness = np.bincount(owners, shares**2, len(queries)).astype(np.float64)
        """1 for a query of one word, 1/2 for two of equal weight, and so on."""
        mean, square = background.moments(queries, self._judged)
        slope = 1 / (
            np.sqrt(np.maximum(square - mean**2, 0)) + constants.query_floor * self._caution
        )
        weights = queries.values * slope[owners]
        table = np.zeros((len(lexicon.terms), 2), np.float32)
        table[lexicon.asked, 0], table[lexicon.asked, 1] = weights, shares
        met = _products(ballots.vectors.offsets, lexicon.columns, ballots.vectors.values, table)
        self._query = Feature(
            met[0] - ballots.spread(mean * slope),
            constants.query * np.exp(constants.short_query * self.shortness),
            shift=-mean * slope,
            terms=TermWeights(lexicon.asked, owners, weights),
        )
        self._coverage = Feature(
            met[1],
            constants.coverage + constants.short_coverage * self.shortness,
            constants.coverage_variance,
            terms=TermWeights(lexicon.asked, owners, shares, presence=True),
        )
        faint = np.maximum(_FAINT - mean, 0) * slope
        self.all_words = self._coverage.coefficient + self._query.coefficient * faint
        """What a new profile adds to the logit of a long document that has all its words."""

    def read(self, liking: Doubles) -> list[Feature]:
        """`liking` says how far each ballot counts as liked."""
        lexicon, ballots, constants = self._lexicon, self._lexicon.ballots, self._constants
        liked = ballots.total(liking)
        trust = liked / (liked + constants.trust_at)
        asked = [
            replace(each, coefficient=each.coefficient * (1 - fade * trust))
            for each, fade in (
                (self._query, constants.query_fade),
                (self._coverage, constants.coverage_fade),
            )
        ]
        sums, holders = lexicon.sums(liking)
        kept = lexicon.heaviest(sums, CENTROID_TERMS)
        owners = lexicon.owners(kept)
        rarity = self._background.idf(lexicon.terms[kept]) / 100
        centroid = sums[kept] / liked[owners]
        core = rarity * (holders[kept] / liked[owners]) ** 2
        level = self._level(kept, centroid, constants.liked_floor, presence=False)
        centroid_slope = _LEVEL / level**2
        core_slope = 1 / self._level(kept, core, constants.core_floor, presence=True)

        table = np.zeros((len(lexicon.terms), 3), np.float32)
        table[kept, 0], table[kept, 1], table[kept, 2] = sums[kept], holders[kept], rarity
        vectors = ballots.vectors
        near, shared = _left_out(vectors.offsets, lexicon.columns, vectors.values, table, liking)
        others = np.maximum(ballots.spread(liked) - liking, 0)
        doubt = others + ballots.spread(constants.trust_at)
        return [
            *asked,
            Feature(
                near * ballots.spread(centroid_slope) / doubt,
                constants.liked * np.exp(constants.short_liked * self.shortness),
                constants.liked_variance * np.exp(constants.short_doubt * self.shortness),
                terms=TermWeights(kept, owners, centroid * (trust * centroid_slope)[owners]),
            ),
            Feature(
                shared * ballots.spread(core_slope) / doubt / np.maximum(others, 1e-3),
                constants.core,
                terms=TermWeights(kept, owners, core * (trust * core_slope)[owners], presence=True),
            ),
        ]

    def fold(self, features: list[Feature], pulls: Doubles) -> tuple[Vectors, Floats]:
        """The rows' weights and bonuses, from the features and each ballot's own pull."""
        lexicon = self._lexicon
        weights, _ = lexicon.sums(pulls)
        bonus = np.zeros(len(weights))
        for feature in features:
            if (terms := feature.terms) is not None:
                coefficients = np.asarray(feature.coefficient)[terms.owners]
                (bonus if terms.presence else weights)[terms.columns] += terms.values * coefficients
        # A term matters by its effect on a logit and by how often it comes up.
        importance = (weights * _WEIGHT + bonus) ** 2
        asked = importance[lexicon.asked]
        importance *= np.bincount(lexicon.columns, minlength=len(weights))
        importance[lexicon.asked] = 1e30 * asked
        limits = ROW_TERMS + lexicon.queries.lengths
        offsets, columns = lexicon.by_term(lexicon.heaviest(importance, limits))
        rows = Vectors(offsets, lexicon.terms[columns], weights[columns].astype(np.float32))
        return rows, bonus[columns].astype(np.float32)

    def _level(self, columns: Ints, values: Doubles, floor: float, *, presence: bool) -> Doubles:
        """An ordinary document's score: the sample's mean, weighted by that score.

        Documents that share no word, such as those in another language, do not change it.
        """
        rows = self._lexicon.rows(columns, values)
        mean, square = self._background.moments(rows, self._judged, presence=presence)
        return square / (mean + 1e-9) + floor * self._caution


def term_effects(learned: Learned) -> tuple[Ints, Floats]:
    """The terms of a lone automatic profile, and what one mention of each adds to its logit."""
    terms, weights = learned.rows.weights.row(0)
    bonus = 0 if learned.rows.bonus is None else learned.rows.bonus
    return terms, (weights * _WEIGHT + bonus).astype(np.float32)


def _shares(typed: Vectors, queries: Vectors, evenness: float) -> Doubles:
    """For each entry of the queries, its part of the sum of the typed terms' weights."""
    owners = typed.row_numbers
    weights = typed.values ** np.full(len(typed), evenness)[owners]
    totals = np.bincount(owners, weights, len(typed))
    shares = weights / np.where(totals > 0, totals, 1)[owners]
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
