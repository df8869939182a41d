"""Term weights: the default scheme, SMART's letters, BM25 and query likelihood.

Every scheme is a product of a document's and a query's vector, on the scale of a cosine. Queries
have unit length. Documents have it too under the letter c; under every other scheme they are
all divided by the length of a typical document's vector. Neither changes a query's ranking.
"""

import math
import re
from typing import NamedTuple

import numpy as np

from filter_service.engine.jit import kernel
from filter_service.engine.statistics import Frequencies
from filter_service.engine.vectors import Doubles, Floats, Ints, Vectors
from filter_service.errors import InputError
from filter_service.settings.scoring import SMART, ScoringSettings

# Beside SMART's letters: k saturates as in BM25 and d is Dirichlet's ratio; s is the smoothed
# idf and r its root, which lets a voted document serve as a BM25 query.
_SCHEMES = {"bm25": "krn.nrc", "lm": "dnn.nnc"}
_DEFAULT = "lsc.lsc"
_A, _B, _C, _D, _K, _L, _MEAN_L, _P, _R, _S, _T, _U = b"abcdklLprstu"

_TYPICAL_SHARE = 0.02
"""A typical term of a document is in this share of all documents."""
_UNSEEN = 1000.0
"""Terms assumed beside those counted, so that a young stream's words are not all common."""
_LOG_OF_HALVES = np.log(np.maximum(np.arange(16384), 1) / 2)


class _Scheme(NamedTuple):
    tf: int
    idf: int
    norm: int
    slope: float
    k1: float
    b: float
    mu: float
    """0 stands for the mean length."""


class Weighting:
    """Turns counts into weights; the first three letters serve documents, the rest queries."""

    def __init__(
        self, notation: str | None = None, settings: ScoringSettings | None = None
    ) -> None:
        if notation is not None and not re.fullmatch(SMART, notation):
            raise InputError(f"weighting {notation!r} is not SMART notation such as ntc.ntc")
        given = settings or ScoringSettings()
        letters = (_SCHEMES.get(given.model) or notation or _DEFAULT).encode()
        constants = (given.pivot_slope, given.bm25_k1, given.bm25_b, given.lm_mu or 0.0)
        self._documents = _Scheme(letters[0], letters[1], letters[2], *constants)
        self._queries = _Scheme(letters[4], letters[5], _C, *constants)

    def documents(self, counts: Vectors, frequencies: Frequencies) -> Vectors:
        return _weighted(self._documents, counts, frequencies)

    def queries(self, counts: Vectors, frequencies: Frequencies) -> Vectors:
        return _weighted(self._queries, counts, frequencies)

    def blend(self, rocchio: Vectors) -> Vectors:
        """The vectors that give scores, from unit vectors of words and their dense parts."""
        return rocchio


def _weighted(scheme: _Scheme, counts: Vectors, frequencies: Frequencies) -> Vectors:
    return counts.with_values(_weigh(scheme, counts.offsets, counts.values, frequencies))


@kernel
def _weigh(scheme: _Scheme, offsets: Ints, counts: Floats, frequencies: Frequencies) -> Floats:
    """tf * idf / norm, each by the scheme's letter."""
    dfs, documents, mean_terms, mean_lengths = frequencies
    weights = np.empty(len(counts), np.float32)
    for row in range(len(offsets) - 1):
        start, end = offsets[row], offsets[row + 1]
        if start == end:
            continue
        length, largest = 0.0, 0.0
        for entry in range(start, end):
            length += counts[entry]
            largest = max(largest, counts[entry])
        n = float(documents[row])
        pivot = mean_terms[row] or float(end - start)
        mean_length = mean_lengths[row] or length
        log_n, rarity = _log(n + 1), (n * pivot + _UNSEEN) / (scheme.mu or mean_length)
        tf_norm = _tf_norm(scheme, float(end - start), length, largest, mean_length)

        squares = 0.0
        for entry in range(start, end):
            df = float(dfs[entry])
            weight = _tf(scheme, np.float64(counts[entry]), tf_norm, df, rarity)
            weight *= _idf(scheme.idf, df, n, log_n)
            weights[entry] = weight
            squares += weight * weight

        if scheme.norm == _C:
            norm = math.sqrt(squares)
        else:  # the length of a typical document's vector
            tf, df = mean_length / pivot, max(n * _TYPICAL_SHARE, 1.0)
            tf_norm = _tf_norm(scheme, pivot, mean_length, tf, mean_length)
            norm = _tf(scheme, tf, tf_norm, df, rarity) * _idf(scheme.idf, df, n, log_n)
            norm *= math.sqrt(pivot)
            if scheme.norm == _U:  # pivoted unique normalization
                norm *= 1 - scheme.slope + scheme.slope * (end - start) / pivot
        scale = np.float32(1 / norm if norm > 0 else 1)
        for entry in range(start, end):
            weights[entry] *= scale
    return weights


@kernel
def smoothed_idf(dfs: Ints, documents: int) -> Doubles:
    idfs, n = np.empty(len(dfs)), float(documents)
    log_n = _log(n + 1)
    for entry in range(len(dfs)):
        idfs[entry] = _idf(_S, float(dfs[entry]), n, log_n)
    return idfs


@kernel
def _tf_norm(scheme: _Scheme, terms: float, length: float, largest: float, mean: float) -> float:
    """The length normalizer in the formula of the tf letter; for `a`, the largest tf."""
    if scheme.tf == _MEAN_L:
        return 1 + math.log(length / terms)
    if scheme.tf == _K:
        return scheme.k1 * (1 - scheme.b + scheme.b * length / mean)
    if scheme.tf == _D:
        return 1 / (1 + length / (scheme.mu or mean))
    return largest


@kernel
def _tf(scheme: _Scheme, tf: float, tf_norm: float, df: float, rarity: float) -> float:
    if scheme.tf == _L:
        return 1 + _log(tf)
    if scheme.tf == _K:  # BM25's saturation
        return tf / (tf + tf_norm)
    if scheme.tf == _D:  # Dirichlet smoothing: log P(t | d) / P(t), where μ · P(t) = df / rarity
        return max(math.log((1 + tf * rarity / max(df, 1.0)) * tf_norm), 0.0)
    if scheme.tf == _MEAN_L:
        return (1 + _log(tf)) / tf_norm
    if scheme.tf == _A:
        return 0.5 + 0.5 * tf / tf_norm
    return 1.0 if scheme.tf == _B else tf


@kernel
def _idf(letter: int, df: float, n: float, log_n: float) -> float:
    if letter in (_S, _R):  # log (N + 1) / (df + 0.5), which is BM25's idf
        idf = (log_n if df <= n else _log(df + 1)) - _log(df + 0.5)
        return idf if letter == _S else math.sqrt(idf)
    df = max(df, 1.0)  # a query's term that no document has had yet counts as the rarest
    if letter == _T:
        return math.log(max(n / df, 1.0))
    if letter == _P:
        return math.log(max((n - df) / df, 1.0))
    return 1.0


@kernel
def _log(x: float) -> float:
    """From a table for the whole and half numbers that nearly all counts are."""
    halves = int(2 * x)
    tabled = 0 < halves < len(_LOG_OF_HALVES) and halves == 2 * x
    return float(_LOG_OF_HALVES[halves]) if tabled else math.log(x)
