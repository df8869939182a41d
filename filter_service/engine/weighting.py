"""Term weights: the default scheme and SMART's letters."""

import re

import numpy as np

from filter_service.engine.statistics import Frequencies
from filter_service.engine.vectors import Doubles, Ints, Vectors
from filter_service.errors import InputError

_SMART = re.compile(r"[nlabL][ntp][nc]\.[nlabL][ntp][nc]")
_DEFAULT = "lsc.lsc"  # s is the smoothed idf, which SMART has no letter for


class Weighting:
    """Turns counts into weights; the first three letters serve documents, the rest queries."""

    def __init__(self, notation: str | None = None) -> None:
        if notation is not None and not _SMART.fullmatch(notation):
            raise InputError(
                f"weighting {notation!r} is not SMART notation such as ntc.ntc: each half takes "
                "a tf letter (n, l, a, b, L), an idf letter (n, t, p) and n or c"
            )
        self._documents, self._queries = (notation or _DEFAULT).split(".")

    def documents(self, counts: Vectors, frequencies: Frequencies) -> Vectors:
        return _weigh(self._documents, counts, frequencies)

    def queries(self, counts: Vectors, frequencies: Frequencies) -> Vectors:
        return _weigh(self._queries, counts, frequencies)


def _weigh(letters: str, counts: Vectors, frequencies: Frequencies) -> Vectors:
    rows = counts.row_numbers
    weights = _tf(letters[0], counts, rows)
    weights *= _idf(letters[1], frequencies.df, frequencies.documents[rows])
    if letters[2] == "c":
        norms = np.sqrt(np.bincount(rows, weights * weights, len(counts)))
        weights /= np.where(norms > 0, norms, 1)[rows]
    return counts.with_values(weights)


def _tf(letter: str, counts: Vectors, rows: Ints) -> Doubles:
    tf = counts.values.astype(np.float64)
    match letter:
        case "l":
            return 1 + np.log(tf)
        case "a":
            largest = np.zeros(len(counts))
            np.maximum.at(largest, rows, tf)
            return 0.5 + 0.5 * tf / largest[rows]
        case "b":
            return np.ones_like(tf)
        case "L":
            mean = np.bincount(rows, tf, len(counts))[rows] / counts.lengths[rows]
            return np.asarray((1 + np.log(tf)) / (1 + np.log(mean)))
    return tf


def _idf(letter: str, df: Ints, documents: Ints) -> Doubles:
    if letter == "s":
        return np.log((np.maximum(documents, df) + 1) / (df + 0.5))
    df = np.maximum(df, 1)  # a query's term that no document has had yet counts as the rarest
    match letter:
        case "t":
            return np.log(np.maximum(documents / df, 1))
        case "p":
            return np.log(np.maximum((documents - df) / df, 1))
    return np.ones(len(df))
