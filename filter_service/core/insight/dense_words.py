"""Words for a dense vector, which has none of its own."""

import numpy as np

from filter_service.core.insight.view import View
from filter_service.engine.vectors import Floats, Vectors

CANDIDATES, NAMED = 300, 8


def closest_words(
    view: View, weights: Vectors, words: dict[int, str], language: str | None, direction: Floats
) -> dict[int, float]:
    """Of the heaviest terms, those that alone point most nearly that way, with shares of 1.

    An embedding is no sum of its words, so the shares rank them and are not exact.
    """
    heaviest = dict.fromkeys(weights.terms[np.argsort(-weights.values, kind="stable")].tolist())
    terms = [term for term in heaviest if term in words][:CANDIDATES]
    counts = view.model.analyzer.queries([words[term] for term in terms], [language] * len(terms))
    alone = view.model.weighting.queries(counts, view.statistics.frequencies(counts))
    closeness = alone.dense_or_zeros(len(direction)) @ direction
    best = [at for at in np.argsort(-closeness, kind="stable")[:NAMED] if closeness[at] > 0]
    total = np.sum(closeness[best] ** 2)
    return {terms[at]: float(closeness[at] ** 2 / total) for at in best}
