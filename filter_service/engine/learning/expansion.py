"""Query expansion: from examples, or from the stream's best matches."""

import numpy as np

from filter_service.engine.learning.background import Background
from filter_service.engine.learning.rocchio import unit
from filter_service.engine.vectors import Doubles, Vectors, offsets_of

_DOCUMENTS, _TERMS, _SHARE = 8, 30, 0.7
_SHRINKAGE = 0.02
"""Added to the sum of squared scores, so that a few poor matches expand a query but little."""
_EXAMPLE_TERMS = 12


def pseudo_feedback(query: Vectors, background: Background) -> Vectors:
    """Pseudo-relevance feedback: Rocchio's step, with the sample's best matches as relevant."""
    scores = background.scores(query.terms, query.values).astype(np.float64)
    best = np.argsort(-scores, kind="stable")[:_DOCUMENTS]
    squares = scores[best] ** 2
    found = _sum(unit(background.sample.take(best)), squares / (squares.sum() + _SHRINKAGE), _TERMS)
    both = Vectors.concat([query.with_dense(None), found])
    return unit(_sum(both, np.array([1, _SHARE]), len(both.terms))).with_dense(query.dense)


def example_query(examples: Vectors) -> Vectors:
    """A query for a profile that has only examples: their heaviest terms."""
    query = unit(_sum(unit(examples), np.ones(len(examples)), _EXAMPLE_TERMS))
    if examples.dense is None:
        return query
    total = examples.dense.sum(axis=0, keepdims=True)
    return query.with_dense(total / max(np.linalg.norm(total), 1e-9))


def _sum(rows: Vectors, weights: Doubles, limit: int) -> Vectors:
    terms, columns = np.unique(rows.terms, return_inverse=True)
    sums = np.bincount(columns, rows.values * weights[rows.row_numbers], len(terms))
    kept = np.sort(np.argsort(-sums, kind="stable")[: min(limit, int(np.sum(sums > 0)))])
    return Vectors(offsets_of([len(kept)]), terms[kept], sums[kept].astype(np.float32))
