"""`Vectors` as SciPy matrices, and rows at unit length."""

from typing import Any

import numpy as np

from filter_service.engine.vectors import Doubles, Floats, Ints, Vectors


def sparse_matrix(vectors: Vectors, terms: Ints) -> Any:
    """A column for each of the ascending `terms`; entries on other terms are left out."""
    from scipy.sparse import csr_array  # SciPy is slow to import, and most commands need none

    columns = np.searchsorted(terms, vectors.terms)
    known = np.append(terms, 0)[columns] == vectors.terms
    known &= columns < len(terms)
    offsets = np.append(0, np.cumsum(known))[vectors.offsets]
    return csr_array((vectors.values[known], columns[known], offsets), (len(vectors), len(terms)))


def unit_rows(matrix: Floats | Doubles) -> Floats:
    """A row that is zero but for rounding becomes zero."""
    norms = np.linalg.norm(matrix, axis=1, keepdims=True)
    return np.asarray(matrix / np.where(norms > 1e-5, norms, np.inf), np.float32)


def products(queries: Vectors, documents: Vectors) -> Doubles:
    """The score of every document for every query, a row for each query."""
    terms = np.unique(queries.terms)
    scores = (sparse_matrix(queries, terms) @ sparse_matrix(documents, terms).T).toarray()
    if queries.dense is not None and documents.dense is not None:
        scores += queries.dense @ documents.dense.T
    return np.asarray(scores, np.float64)
