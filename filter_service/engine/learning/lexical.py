"""What shared words say about a document: features, each linear in it."""

from dataclasses import replace

import numpy as np

from filter_service.engine.jit import kernel
from filter_service.engine.learning.background import USUAL_TERMS, Background
from filter_service.engine.learning.batch import UP
from filter_service.engine.learning.constants import Constants
from filter_service.engine.learning.decision import Feature, TermWeights
from filter_service.engine.learning.judgments import EXAMPLE
from filter_service.engine.learning.lexicon import Columns, Lexicon
from filter_service.engine.rows import Bonus, Learned
from filter_service.engine.vectors import Doubles, Flags, Floats, Ints, Vectors

CENTROID_TERMS = 120
ROW_TERMS = 200
"""What a row keeps beside the query's terms. Each is a posting for the index to walk."""

_WEIGHT = 0.1
"""A term's usual weight in a document, which puts a row's weights and bonuses on one scale."""
_LEVEL = 0.05
"""An ordinary document's usual product with a centroid."""
_USUAL_COSINE = 0.005
"""An ordinary document's usual cosine with a query."""
_MENTION = 0.05
"""The weight of a rare word that a longish document has once."""
_QUERY_CAP, _CENTROID_CAP = 0.25, 0.1
"""Products above these are taken to be on the subject, not chance."""
_NAMED, _UNNAMED = 3.0, 3.5
"""What a document gains in logits for a proper name, and loses for lacking a word of it."""


class LexicalFeatures:
    COUNT = 4
    """How many features these are."""

    def __init__(
        self,
        background: Background,
        typed: Vectors,
        lexicon: Lexicon,
        names: Flags,
        constants: Constants,
    ) -> None:
        """`typed` has the queries as they were before any expansion."""
        queries, judgments = lexicon.queries, lexicon.judgments
        self._background, self._lexicon, self._constants = background, lexicon, constants
        self._judged = background.judged(judgments)
        self.shortness = 1 / np.maximum(typed.lengths, 1)
        """1 for a query of one word, 1/2 for two, and so on."""
        owners = queries.row_numbers
        self._shares = _is_typed(typed, queries) * self.shortness[owners]

        mean, square = background.moments(queries, self._judged, _QUERY_CAP)
        floor = constants.query_floor * background.caution(background.mean_terms, constants.youth)
        slope = 1 / (np.sqrt(np.maximum(square - mean**2, 0)) + floor)
        weights = queries.values * slope[owners]
        table = np.zeros((len(lexicon.terms), 2), np.float32)
        table[lexicon.query_columns, 0], table[lexicon.query_columns, 1] = weights, self._shares
        vectors = judgments.vectors
        products, covered = _products(vectors.offsets, lexicon.columns, vectors.values, table)

        # Liking documents that lack the name shows that more than the name is wanted.
        unnamed = judgments.total((judgments.labels == UP) & (covered < 0.99))
        self.proper = names * (constants.coverage > 0) / (1 + unnamed) ** 2
        """How far each query is still taken for a proper name."""
        step = self.proper * (_NAMED + _UNNAMED) / self.shortness

        commonness = background.reliability * np.log(0.2 + mean / _USUAL_COSINE)
        base = constants.base + constants.base_common * commonness + self.proper * _NAMED - step
        base += constants.base_examples * (judgments.total(judgments.documents == EXAMPLE) > 0)
        self._base = Feature(np.ones(len(covered)), base, constants.base_variance, shift=1)
        self._coverage = Feature(covered, constants.coverage + step, constants.coverage_variance)
        self._query = Feature(
            products - judgments.spread(mean * slope),
            constants.query * np.exp(constants.query_short * (self.shortness - 0.5)),
            shift=-mean * slope,
            terms=TermWeights(lexicon.query_columns, owners, weights),
        )

    def features(self, relevance: Doubles) -> list[Feature]:
        """A constant, the query's coverage and z-score, and nearness to the liked documents.

        `relevance` says how far each judgment counts as liked.
        """
        constants, base, query = self._constants, self._base, self._query
        liked = self._lexicon.judgments.total(relevance)
        trust = liked / (liked + constants.trust_at)
        # Nearness adds to every document's logit, and partly repeats what the query says.
        offset = constants.base_trust + constants.base_trust_short * (self.shortness - 0.5)
        return [
            replace(base, coefficient=base.coefficient + offset * trust),
            self._coverage,
            replace(query, coefficient=query.coefficient * (1 - constants.query_fade * trust)),
            self._nearness(relevance, liked, trust),
        ]

    def _nearness(self, relevance: Doubles, liked: Doubles, trust: Doubles) -> Feature:
        """The product with the liked documents' centroid, scaled by what is usual for it."""
        lexicon, judgments, constants = self._lexicon, self._lexicon.judgments, self._constants
        sums, vectors = lexicon.sums(relevance), judgments.vectors
        kept = lexicon.heaviest(sums, CENTROID_TERMS)
        owners = lexicon.owners(kept)
        centroid = sums[kept] / liked[owners]
        table = np.zeros(len(lexicon.terms), np.float32)
        table[kept] = sums[kept]
        near = _left_out(vectors.offsets, lexicon.columns, vectors.values, table, relevance)
        others = np.maximum(judgments.spread(liked) - relevance, 0)

        # A mean weighted by score, which documents in another language leave as it is.
        mean, square = self._background.moments(
            lexicon.rows(kept, centroid), self._judged, _CENTROID_CAP
        )
        terms = judgments.total(relevance * vectors.lengths) + self._background.mean_terms
        level = square / (mean + 1e-9) + constants.liked_floor * self._background.caution(
            terms / (liked + 1), constants.youth
        )
        # Liked documents that are close to each other ask the same of a new one.
        pairs = judgments.total(relevance * others)
        cohesion = (judgments.total(relevance * near) + level) / (pairs + 1)
        slope = _LEVEL / level**2 / (0.3 + cohesion / _LEVEL) ** constants.cohesion
        return Feature(
            near * judgments.spread(slope) / (others + judgments.spread(constants.trust_at)),
            constants.liked * np.exp(constants.liked_short * (self.shortness - 0.5)),
            constants.liked_variance,
            terms=TermWeights(kept, owners, centroid * (trust * slope)[owners]),
        )

    def variances(self, votes: Doubles) -> Floats:
        """How freely the correction may move each term: more if liked and disliked differ in it."""
        lexicon, judgments, constants = self._lexicon, self._lexicon.judgments, self._constants
        if not len(votes):
            return np.zeros(len(lexicon.terms), np.float32)
        liked, disliked = (judgments.total(np.maximum(side, 0)) + 2 for side in (votes, -votes))
        means = votes / np.where(votes > 0, judgments.spread(liked), judgments.spread(disliked))
        contrast = np.abs(lexicon.sums(means * judgments.spread(constants.contrast)))
        # The longer a document, the less each of its terms weighs.
        terms = (judgments.total(judgments.vectors.lengths) + USUAL_TERMS) / (
            np.diff(judgments.offsets) + 1
        )
        scale = constants.term_variance * liked**constants.term_growth
        scale *= np.clip(terms / USUAL_TERMS, 1 / 3, 3)
        return np.asarray((1 + contrast) * np.repeat(scale, np.diff(lexicon.starts)), np.float32)

    def fold(
        self,
        features: list[Feature],
        residuals: Doubles,
        variances: Floats,
        votes: Doubles,
        cuts: Doubles,
    ) -> tuple[Vectors, Bonus]:
        """The rows' weights and bonuses, from the coefficients and each judgment's own pull."""
        lexicon, queries = self._lexicon, self._lexicon.queries
        own = lexicon.query_columns
        weights = lexicon.sums(residuals) * variances
        for feature in features:
            if (terms := feature.terms) is not None:
                coefficients = np.full(len(queries), feature.coefficient)
                weights[terms.columns] += terms.values * coefficients[terms.owners]
        coverage = np.maximum(features[1].coefficient, self._floor(weights[own], votes, cuts))
        amounts = (self.shortness * coverage).astype(np.float32)
        earning = np.zeros(len(lexicon.terms), np.bool_)
        earning[own] = self._shares > 0

        # A term matters by its effect on a logit and by how often it comes up.
        importance = weights**2 * lexicon.df
        bonuses = np.repeat(np.abs(amounts), queries.lengths) * earning[own]
        importance[own] = 1e30 * (np.abs(weights[own]) + bonuses)
        kept = lexicon.heaviest(importance, ROW_TERMS + queries.lengths)
        offsets, columns = lexicon.by_term(kept)
        rows = Vectors(offsets, lexicon.terms[columns], weights[columns].astype(np.float32))
        return rows, Bonus(amounts, earning[columns])

    def _floor(self, weights: Doubles, votes: Doubles, cuts: Doubles) -> Doubles:
        """The least coefficient of coverage at which a plain match for the query alerts.

        That is a document with all the query's words, and no other word that counts. Each down
        vote on one lowers the floor by a logit, but by far less while there is no like to go by,
        so that a few do not end the search. `weights` are the row's, for each entry of the queries.
        """
        queries, judgments = self._lexicon.queries, self._lexicon.judgments
        owners, constants = queries.row_numbers, self._constants
        downs = judgments.total(np.maximum(-votes, 0) * self._coverage.values)
        # Words that most documents have weigh next to nothing in them.
        rarity = np.clip(self._background.idf(queries.terms) / 2 - 0.5, 0, 1)
        # A document with all of many words has no passing mention of them.
        mention = _MENTION / self.shortness**constants.mention_long
        gained = mention * np.bincount(owners, weights * rarity * (self._shares > 0), len(queries))
        drop = downs * np.where(judgments.total(judgments.labels == UP), 1, 1 / constants.patience)
        return np.asarray((cuts - gained - drop) * (constants.coverage > 0))


def term_effects(learned: Learned) -> tuple[Ints, Floats]:
    """The terms of automatic profiles' rows, and what one mention of each adds to the logit."""
    terms, weights = learned.rows.weights.terms, learned.rows.weights.values
    return terms, (weights * _WEIGHT + learned.rows.bonus_by_entry()).astype(np.float32)


def _is_typed(typed: Vectors, queries: Vectors) -> Flags:
    """For each entry of the queries, whether its term was there before the expansion."""
    found = np.ones(len(queries.terms), np.bool_)
    for profile in np.flatnonzero(typed.lengths != queries.lengths).tolist():
        own = slice(queries.offsets[profile], queries.offsets[profile + 1])
        found[own] = np.isin(queries.terms[own], typed.row(profile)[0])
    return found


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
