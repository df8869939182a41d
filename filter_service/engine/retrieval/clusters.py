"""Agglomerative clustering of documents by average linkage, and terms to label a cluster."""

import numpy as np

from filter_service.engine.retrieval.algebra import sparse_matrix
from filter_service.engine.vectors import Doubles, Ints, Vectors

SMALLEST = 3
CLOSENESS = 0.7
"""Groups merge while their mean similarity is this many deviations above that of all pairs."""


def groups(similarities: Doubles) -> list[Ints]:
    """The largest first, each with its most central members first."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    if len(similarities) < SMALLEST:
        return []
    pairs = np.clip(squareform(similarities + similarities.T, checks=False) / 2, 0, 1)
    # Where all are alike, the deviation says nothing: then a similarity of 0.5 is close enough.
    cut = np.clip(pairs.mean() + CLOSENESS * pairs.std(), 0.01, 0.5)
    labels = fcluster(linkage(1 - pairs, "average"), 1 - cut, "distance")
    found = []
    for label in np.flatnonzero(np.bincount(labels) >= SMALLEST):
        members = np.flatnonzero(labels == label)
        centrality = similarities[np.ix_(members, members)].sum(axis=1)
        found.append(members[np.argsort(-centrality, kind="stable")])
    return sorted(found, key=lambda members: (-len(members), members.min()))


def marking_terms(weights: Vectors, members: Ints) -> Ints:
    """The members' terms, those first that weigh most among them and least among all rows."""
    own = weights.take(members)
    terms = np.unique(own.terms)
    inside = sparse_matrix(own, terms).sum(axis=0)
    everywhere = sparse_matrix(weights, terms).sum(axis=0)
    marks = inside * np.sqrt(inside / np.maximum(everywhere, 1e-9))
    return np.asarray(terms[np.argsort(-marks, kind="stable")])
