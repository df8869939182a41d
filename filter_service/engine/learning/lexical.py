"""What shared words say about a document: three features, each linear in it."""

from dataclasses import replace

import numpy as np

from filter_service.engine.jit import kernel
from filter_service.engine.learning.background import USUAL_TERMS, Background
from filter_service.engine.learning.constants import Constants
from filter_service.engine.learning.decision import Feature, TermWeights
from filter_service.engine.learning.lexicon import Columns, Lexicon
from filter_service.engine.rows import Learned
from filter_service.engine.vectors import Doubles, Floats, Ints, Vectors

CENTROID_TERMS = 120
ROW_TERMS = 200
"""What a row keeps beside the query's terms. Each is a posting for the index to walk."""

_WEIGHT = 0.1
"""A term's usual weight in a document, which puts a row's weights and bonuses on one scale."""
_FAINT = 0.05
"""The cosine of a short query with a long document that has its words a few times."""
_LEVEL = 0.05
"""An ordinary document's usual product with a centroid."""
_QUERY_CAP, _CENTROID_CAP = 0.25, 0.1
"""Products above these are taken to be on the subject, not chance."""


class LexicalFeatures:
    def __init__(
        self, background: Background, typed: Vectors, lexicon: Lexicon, constants: Constants
    ) -> None:
        """`typed` has the queries as they were before any widening."""
        queries, ballots = lexicon.queries, lexicon.ballots
        self._background, self._lexicon, self._constants = background, lexicon, constants
        self._judged = background.judged(ballots)
        owners, self._shares = queries.row_numbers, _shares(typed, queries)
        self.shortness = np.bincount(owners, self._shares**2, len(queries)).astype(np.float64)
        """1 for a query of one word, 1/2 for two of equal weight, and so on."""

        mean, square = background.moments(queries, self._judged, _QUERY_CAP)
        floor = constants.query_floor * background.caution(background.mean_terms, constants.youth)
        slope = 1 / (np.sqrt(np.maximum(square - mean**2, 0)) + floor)
        weights = queries.values * slope[owners]
        table = np.zeros((len(lexicon.terms), 2), np.float32)
        table[lexicon.asked, 0], table[lexicon.asked, 1] = weights, self._shares
        met = _products(ballots.vectors.offsets, lexicon.columns, ballots.vectors.values, table)
        self._query = Feature(
            met[0] - ballots.spread(mean * slope),
            constants.query * np.exp(constants.short_query * self.shortness),
            shift=-mean * slope,
            terms=TermWeights(lexicon.asked, owners, weights),
        )
        self._coverage = Feature(met[1], constants.coverage, constants.coverage_variance)
        # Words that most documents have weigh next to nothing in them.
        idf = np.bincount(owners, self._shares * background.idf(queries.terms), len(queries))
        self.faint_z = (_FAINT * np.clip(idf / 2 - 0.5, 0, 1) - mean) * slope
        """The least z-score of a document that is about the query's words."""

    def read(self, liking: Doubles) -> list[Feature]:
        """The query's z-score, its coverage, and nearness to the ballots by their `liking`."""
        lexicon, ballots, constants = self._lexicon, self._lexicon.ballots, self._constants
        liked = ballots.total(liking)
        trust = liked / (liked + constants.trust_at)
        sums = lexicon.sums(liking)
        kept = lexicon.heaviest(sums, CENTROID_TERMS)
        owners = lexicon.owners(kept)
        centroid = sums[kept] / liked[owners]
        # A mean weighted by score, which documents in another language leave as it is.
        mean, square = self._background.moments(
            lexicon.rows(kept, centroid), self._judged, _CENTROID_CAP
        )
        terms = ballots.total(liking * ballots.vectors.lengths) + self._background.mean_terms
        level = square / (mean + 1e-9) + constants.liked_floor * self._background.caution(
            terms / (liked + 1), constants.youth
        )
        slope = _LEVEL / level**2

        table = np.zeros(len(lexicon.terms), np.float32)
        table[kept] = sums[kept]
        vectors = ballots.vectors
        near = _left_out(vectors.offsets, lexicon.columns, vectors.values, table, liking)
        others = np.maximum(ballots.spread(liked) - liking, 0)
        query, coverage = self._query, self._coverage
        return [
            replace(query, coefficient=query.coefficient * (1 - constants.query_fade * trust)),
            replace(
                coverage, coefficient=coverage.coefficient * (1 - constants.coverage_fade * trust)
            ),
            Feature(
                near * ballots.spread(slope) / (others + ballots.spread(constants.trust_at)),
                constants.liked,
                constants.liked_variance,
                terms=TermWeights(kept, owners, centroid * (trust * slope)[owners]),
            ),
        ]

    def variances(self, weights: Doubles) -> Floats:
        """How freely the correction may move each term: more if liked and disliked differ in it."""
        lexicon, ballots, constants = self._lexicon, self._lexicon.ballots, self._constants
        liked, disliked = (ballots.total(np.maximum(side, 0)) + 2 for side in (weights, -weights))
        means = weights / np.where(weights > 0, ballots.spread(liked), ballots.spread(disliked))
        contrast = np.abs(lexicon.sums(means * ballots.spread(constants.contrast)))
        # The longer a document, the less each of its terms weighs.
        terms = (ballots.total(ballots.vectors.lengths) + USUAL_TERMS) / (
            np.diff(ballots.offsets) + 1
        )
        scale = constants.term_variance * np.clip(terms / USUAL_TERMS, 1 / 3, 3)
        return np.asarray((1 + contrast) * np.repeat(scale, np.diff(lexicon.starts)), np.float32)

    def fold(
        self, features: list[Feature], coverage: Doubles, residuals: Doubles, variances: Floats
    ) -> tuple[Vectors, Floats]:
        """The rows' weights and bonuses, from the coefficients and each ballot's own pull."""
        lexicon, queries = self._lexicon, self._lexicon.queries
        weights, bonus = (
            lexicon.sums(residuals) * variances,
            np.zeros(len(lexicon.terms), np.float32),
        )
        bonus[lexicon.asked] = self._shares * np.repeat(coverage, queries.lengths)
        for feature in features:
            if (terms := feature.terms) is not None:
                coefficients = np.full(len(queries), feature.coefficient)
                weights[terms.columns] += terms.values * coefficients[terms.owners]
        # A term matters by its effect on a logit and by how often it comes up.
        importance = weights**2 * lexicon.holders
        importance[lexicon.asked] = 1e30 * (
            np.abs(weights[lexicon.asked]) + np.abs(bonus[lexicon.asked])
        )
        offsets, columns = lexicon.by_term(
            lexicon.heaviest(importance, ROW_TERMS + queries.lengths)
        )
        return Vectors(offsets, lexicon.terms[columns], weights[columns].astype(np.float32)), bonus[
            columns
        ]


def term_effects(learned: Learned) -> tuple[Ints, Floats]:
    """The terms of a lone automatic profile, and what one mention of each adds to its logit."""
    terms, weights = learned.rows.weights.row(0)
    bonus = 0 if learned.rows.bonus is None else learned.rows.bonus
    return terms, (weights * _WEIGHT + bonus).astype(np.float32)


def _shares(typed: Vectors, queries: Vectors) -> Doubles:
    """For each entry of the queries, its part of the sum of the typed terms' weights."""
    owners = typed.row_numbers
    totals = np.bincount(owners, typed.values, len(typed))
    shares = typed.values / np.where(totals > 0, totals, 1.0)[owners]
    if np.array_equal(typed.terms, queries.terms):
        return shares
    placed = np.zeros(len(queries.terms))
    for profile in range(len(typed)):
        _, ours, theirs = np.intersect1d(typed.row(profile)[0], queries.row(profile)[0], True, True)
        placed[queries.offsets[profile] + theirs] = shares[typed.offsets[profile] + ours]
    return placed


@kernel
def _products(offsets: Ints, columns: Columns, values: Floats, table: Floats) -> Doubles:
    """Each ballot's product with one vector, and the sum of another over its terms."""
    products = np.zeros((2, len(offsets) - 1))
    for ballot in range(len(offsets) - 1):
        product = present = np.float32(0)
        for entry in range(np.uint64(offsets[ballot]), np.uint64(offsets[ballot + 1])):
            product += table[columns[entry], 0] * values[entry]
            present += table[columns[entry], 1]
        products[0, ballot], products[1, ballot] = product, present
    return products


@kernel
def _left_out(
    offsets: Ints, columns: Columns, values: Floats, sums: Floats, liking: Doubles
) -> Doubles:
    """Each ballot against the liked documents other than itself, as a new one would meet them."""
    products = np.zeros(len(liking))
    for ballot in range(len(liking)):
        own, product = np.float32(liking[ballot]), np.float32(0)
        for entry in range(np.uint64(offsets[ballot]), np.uint64(offsets[ballot + 1])):
            product += (
                max(sums[columns[entry]] - own * values[entry], np.float32(0)) * values[entry]
            )
        products[ballot] = product
    return products
