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
_WEAK_MATCH = 0.05
"""The cosine of a short query with a long document that has its words a few times."""
_LEVEL = 0.05
"""An ordinary document's usual product with a centroid."""
_QUERY_CAP, _CENTROID_CAP = 0.25, 0.1
"""Products above these are taken to be on the subject, not chance."""


class LexicalFeatures:
    def __init__(
        self, background: Background, typed: Vectors, lexicon: Lexicon, constants: Constants
    ) -> None:
        """`typed` has the queries as they were before any expansion."""
        queries, judgments = lexicon.queries, lexicon.judgments
        self._background, self._lexicon, self._constants = background, lexicon, constants
        self._judged = background.judged(judgments)
        owners, self._shares = queries.row_numbers, _shares(typed, queries)
        self.shortness = np.bincount(owners, self._shares**2, len(queries)).astype(np.float64)
        """1 for a query of one word, 1/2 for two of equal weight, and so on."""

        mean, square = background.moments(queries, self._judged, _QUERY_CAP)
        floor = constants.query_floor * background.caution(background.mean_terms, constants.youth)
        slope = 1 / (np.sqrt(np.maximum(square - mean**2, 0)) + floor)
        weights = queries.values * slope[owners]
        table = np.zeros((len(lexicon.terms), 2), np.float32)
        table[lexicon.query_columns, 0], table[lexicon.query_columns, 1] = weights, self._shares
        met = _products(judgments.vectors.offsets, lexicon.columns, judgments.vectors.values, table)
        self._query = Feature(
            met[0] - judgments.spread(mean * slope),
            constants.query * np.exp(constants.short_query * self.shortness),
            shift=-mean * slope,
            terms=TermWeights(lexicon.query_columns, owners, weights),
        )
        self._coverage = Feature(met[1], constants.coverage, constants.coverage_variance)
        # Words that most documents have weigh next to nothing in them.
        idf = np.bincount(owners, self._shares * background.idf(queries.terms), len(queries))
        self.weak_z = (_WEAK_MATCH * np.clip(idf / 2 - 0.5, 0, 1) - mean) * slope
        """The least z-score of a document that is about the query's words."""

    def features(self, relevance: Doubles) -> list[Feature]:
        """The query's z-score, its coverage, and nearness to the judgments by their `relevance`."""
        lexicon, judgments, constants = self._lexicon, self._lexicon.judgments, self._constants
        liked = judgments.total(relevance)
        trust = liked / (liked + constants.trust_at)
        sums = lexicon.sums(relevance)
        kept = lexicon.heaviest(sums, CENTROID_TERMS)
        owners = lexicon.owners(kept)
        centroid = sums[kept] / liked[owners]
        # A mean weighted by score, which documents in another language leave as it is.
        mean, square = self._background.moments(
            lexicon.rows(kept, centroid), self._judged, _CENTROID_CAP
        )
        terms = judgments.total(relevance * judgments.vectors.lengths) + self._background.mean_terms
        level = square / (mean + 1e-9) + constants.liked_floor * self._background.caution(
            terms / (liked + 1), constants.youth
        )
        slope = _LEVEL / level**2

        table = np.zeros(len(lexicon.terms), np.float32)
        table[kept] = sums[kept]
        vectors = judgments.vectors
        near = _left_out(vectors.offsets, lexicon.columns, vectors.values, table, relevance)
        others = np.maximum(judgments.spread(liked) - relevance, 0)
        query, coverage = self._query, self._coverage
        return [
            replace(query, coefficient=query.coefficient * (1 - constants.query_fade * trust)),
            replace(
                coverage, coefficient=coverage.coefficient * (1 - constants.coverage_fade * trust)
            ),
            Feature(
                near * judgments.spread(slope) / (others + judgments.spread(constants.trust_at)),
                constants.liked,
                constants.liked_variance,
                terms=TermWeights(kept, owners, centroid * (trust * slope)[owners]),
            ),
        ]

    def variances(self, weights: Doubles) -> Floats:
        """How freely the correction may move each term: more if liked and disliked differ in it."""
        lexicon, judgments, constants = self._lexicon, self._lexicon.judgments, self._constants
        liked, disliked = (judgments.total(np.maximum(side, 0)) + 2 for side in (weights, -weights))
        means = weights / np.where(weights > 0, judgments.spread(liked), judgments.spread(disliked))
        contrast = np.abs(lexicon.sums(means * judgments.spread(constants.contrast)))
        # The longer a document, the less each of its terms weighs.
        terms = (judgments.total(judgments.vectors.lengths) + USUAL_TERMS) / (
            np.diff(judgments.offsets) + 1
        )
        scale = constants.term_variance * np.clip(terms / USUAL_TERMS, 1 / 3, 3)
        return np.asarray((1 + contrast) * np.repeat(scale, np.diff(lexicon.starts)), np.float32)

    def fold(
        self, features: list[Feature], coverage: Doubles, residuals: Doubles, variances: Floats
    ) -> tuple[Vectors, Floats]:
        """The rows' weights and bonuses, from the coefficients and each judgment's own pull."""
        lexicon, queries = self._lexicon, self._lexicon.queries
        weights, bonus = (
            lexicon.sums(residuals) * variances,
            np.zeros(len(lexicon.terms), np.float32),
        )
        bonus[lexicon.query_columns] = self._shares * np.repeat(coverage, queries.lengths)
        for feature in features:
            if (terms := feature.terms) is not None:
                coefficients = np.full(len(queries), feature.coefficient)
                weights[terms.columns] += terms.values * coefficients[terms.owners]
        # A term matters by its effect on a logit and by how often it comes up.
        importance = weights**2 * lexicon.df
        importance[lexicon.query_columns] = 1e30 * (
            np.abs(weights[lexicon.query_columns]) + np.abs(bonus[lexicon.query_columns])
        )
        offsets, columns = lexicon.by_term(
            lexicon.heaviest(importance, ROW_TERMS + queries.lengths)
        )
        return Vectors(offsets, lexicon.terms[columns], weights[columns].astype(np.float32)), bonus[
            columns
        ]


def term_effects(learned: Learned) -> tuple[Ints, Floats]:
    """The terms of automatic profiles' rows, and what one mention of each adds to the logit."""
    terms, weights = learned.rows.weights.terms, learned.rows.weights.values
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
    """Each judgment's product with one vector, and the sum of another over its terms."""
    products = np.zeros((2, len(offsets) - 1))
    for judgment in range(len(offsets) - 1):
        product = present = np.float32(0)
        for entry in range(np.uint64(offsets[judgment]), np.uint64(offsets[judgment + 1])):
            product += table[columns[entry], 0] * values[entry]
            present += table[columns[entry], 1]
        products[0, judgment], products[1, judgment] = product, present
    return products


@kernel
def _left_out(
    offsets: Ints, columns: Columns, values: Floats, sums: Floats, relevance: Doubles
) -> Doubles:
    """Each judgment against the liked documents other than itself, as a new one would meet them."""
    products = np.zeros(len(relevance))
    for judgment in range(len(relevance)):
        own, product = np.float32(relevance[judgment]), np.float32(0)
        for entry in range(np.uint64(offsets[judgment]), np.uint64(offsets[judgment + 1])):
            product += (
                max(sums[columns[entry]] - own * values[entry], np.float32(0)) * values[entry]
            )
        products[judgment] = product
    return products
