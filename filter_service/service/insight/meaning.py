"""Words for a dense vector, which has none of its own."""

import numpy as np

from filter_service.engine.vectors import Floats
from filter_service.service.insight.view import View

CANDIDATES, NAMED = 300, 8


def closest_words(
    view: View, words: dict[int, str], language: str | None, direction: Floats, total: float
) -> dict[int, float]:
    """Share `total` among the words that, each taken alone, point most nearly that way.

    `words` are spellings by term, the likeliest first. The shares rank the words; an embedding
    is no sum of its words, so they are not exact as the products of terms are.
    """
    terms = list(words)[:CANDIDATES]
    counts = view.lens.analyzer.queries([words[term] for term in terms], [language] * len(terms))
    dense = view.lens.weighting.queries(counts, view.statistics.frequencies(counts)).dense
    if dense is None or total <= 0:
        return {}
    closeness = dense @ direction
    best = [at for at in np.argsort(-closeness, kind="stable")[:NAMED] if closeness[at] > 0]
    shares = closeness[best] ** 2
    return dict(
        zip((terms[at] for at in best), (total * shares / shares.sum()).tolist(), strict=True)
    )
