"""Latent semantic indexing: a truncated SVD of an epoch's sample, which documents fold into."""

from typing import Any

import numpy as np

from filter_service.engine.retrieval.algebra import sparse_matrix, unit_rows
from filter_service.engine.vectors import Doubles, Floats, Vectors

SMALLEST_SAMPLE = 32
"""With fewer documents there is no latent space, and words alone decide."""
MOST_TERMS = 50_000


class Latent:
    """The leading right singular vectors of the sample's matrix of documents by terms."""

    def __init__(self, sample: Vectors, dimensions: int) -> None:
        terms, df = np.unique(sample.terms, return_counts=True)
        commonest = np.argsort(-df, kind="stable")[:MOST_TERMS]
        # A term in one document says nothing about which terms go together.
        self._terms = np.sort(terms[commonest[df[commonest] > 1]])
        # Far fewer dimensions than documents, or nothing would be merged.
        wanted = min(dimensions, len(sample) // 8)
        self._basis = _right_singular_vectors(sparse_matrix(sample, self._terms), wanted)

    def fold(self, weights: Vectors) -> Floats:
        """Each row's direction in the latent space; zeros where it has no known term."""
        return unit_rows(sparse_matrix(weights, self._terms) @ self._basis)

    def known_share(self, weights: Vectors) -> Doubles:
        """For unit rows, the part of the squared weight that lies on the space's terms."""
        return np.asarray(sparse_matrix(weights, self._terms).power(2).sum(axis=1), np.float64)


def _right_singular_vectors(matrix: Any, wanted: int) -> Floats:
    """From the eigenvectors U of A·Aᵀ, as V = Aᵀ·U / σ: exact, and with no random start."""
    from scipy.linalg import eigh

    gram = (matrix @ matrix.T).toarray().astype(np.float64)
    squares, left = eigh(gram, subset_by_index=(len(gram) - wanted, len(gram) - 1))
    inverse = np.divide(1, np.sqrt(np.abs(squares)), np.zeros(wanted), where=squares > 1e-5)
    return np.ascontiguousarray(matrix.T @ (left * inverse), np.float32)
