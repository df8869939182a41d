"""Each profile's own terms as columns, so that its vectors are slices of plain arrays."""

import numpy as np
from numpy.typing import NDArray

from filter_service.engine.jit import kernel
from filter_service.engine.learning.judgments import Judgments
from filter_service.engine.vectors import Doubles, Floats, Ints, Vectors, offsets_of

Columns = NDArray[np.uint32]


class Lexicon:
    """A column for each profile and term of its query or judgments. Profiles follow each other."""

    def __init__(self, queries: Vectors, judgments: Judgments) -> None:
        self.queries, self.judgments = queries, judgments
        vectors = judgments.vectors
        self.starts, self.terms = queries.offsets, queries.terms
        self.query_columns: Columns | slice = slice(None)
        self.columns: Columns = np.empty(0, np.uint32)
        """The column of each entry of the queries, and of each entry of the judgments."""
        if len(vectors.terms):
            self.starts, self.terms, self.query_columns, self.columns = _number(
                queries.offsets, queries.terms, judgments.offsets, vectors.offsets, vectors.terms
            )

    @property
    def df(self) -> Ints:
        """How many judgments have each column's term."""
        return np.bincount(self.columns, minlength=len(self.terms))

    def sums(self, weights: Doubles) -> Doubles:
        """The weighted sum of each profile's judgments."""
        vectors = self.judgments.vectors
        return _sums(vectors.offsets, self.columns, vectors.values, weights, len(self.terms))

    def heaviest(self, importance: Doubles, limit: int | Ints) -> Ints:
        """Each profile's columns of most importance, ascending. None has an importance of 0."""
        return _heaviest(self.starts, importance, np.full(len(self.starts) - 1, limit))

    def owners(self, columns: Ints) -> Ints:
        """The profile of each of these ascending columns."""
        sizes = np.diff(np.searchsorted(columns, self.starts))
        return np.repeat(np.arange(len(sizes)), sizes)

    def rows(self, columns: Ints, values: Doubles) -> Vectors:
        """A row for each profile from ascending columns. Its terms are in no order."""
        offsets = np.searchsorted(columns, self.starts)
        return Vectors(offsets, self.terms[columns], values.astype(np.float32))

    def by_term(self, columns: Ints) -> tuple[Ints, Ints | slice]:
        """The offsets of each profile's part of these columns, and the parts sorted by term."""
        if not len(self.columns) and len(columns) == len(self.terms):  # the queries, as they are
            return self.starts, slice(None)
        sizes = np.diff(np.searchsorted(columns, self.starts))
        order = np.argsort(self.terms[columns])
        owners = np.repeat(np.arange(len(sizes), dtype=np.min_scalar_type(len(sizes))), sizes)
        return offsets_of(sizes), columns[order[np.argsort(owners[order], kind="stable")]]


@kernel
def _number(
    query_offsets: Ints, query_terms: Ints, judgments: Ints, offsets: Ints, terms: Ints
) -> tuple[Ints, Ints, Columns, Columns]:
    """Terms take columns in the order they are met, through an open-addressing table."""
    starts = np.zeros(len(judgments), np.int64)
    distinct = np.empty(len(query_terms) + len(terms), np.int64)
    query_columns, columns = np.empty(len(query_terms), np.uint32), np.empty(len(terms), np.uint32)
    table = np.full(16, -1, np.int32)
    used = 0
    for profile in range(len(judgments) - 1):
        first = used
        own = (query_offsets[profile], query_offsets[profile + 1])
        judged = (offsets[judgments[profile]], offsets[judgments[profile + 1]])
        size = 16
        while size < 3 * (own[1] - own[0] + judged[1] - judged[0]):
            size *= 2
        if size > len(table):
            table = np.full(size, -1, np.int32)
        for source, target, (start, end) in (
            (query_terms, query_columns, own),
            (terms, columns, judged),
        ):
            for entry in range(start, end):
                term = source[entry]
                slot = (term * 0x2545F4914F6CDD1D >> 32) & (size - 1)
                while table[slot] >= first and distinct[table[slot]] != term:
                    slot = (slot + 1) & (size - 1)
                if table[slot] < first:  # empty, or left by an earlier profile
                    table[slot], distinct[used] = used, term
                    used += 1
                target[entry] = table[slot]
        starts[profile + 1] = used
    return starts, distinct[:used], query_columns, columns


@kernel
def _sums(offsets: Ints, columns: Columns, values: Floats, weights: Doubles, width: int) -> Doubles:
    sums = np.zeros(width)
    for judgment in range(len(weights)):
        weight = weights[judgment]
        if weight != 0:
            for entry in range(np.uint64(offsets[judgment]), np.uint64(offsets[judgment + 1])):
                sums[columns[entry]] += weight * values[entry]
    return sums


@kernel
def _heaviest(starts: Ints, importance: Doubles, limits: Ints) -> Ints:
    chosen, scratch = np.empty(len(importance) + 1, np.int64), np.empty(len(importance) + 1)
    used = 0
    for profile in range(len(limits)):
        start, end, size = starts[profile], starts[profile + 1], 0
        for column in range(start, end):
            scratch[size] = importance[column]
            size += importance[column] > 0
        least, ties = 0.0, 0
        if size > limits[profile]:
            least, ties = _select(scratch, size, limits[profile])
        for column in range(start, end):
            chosen[used] = column
            used += importance[column] > least
            if ties > 0 and importance[column] == least:
                used, ties = used + 1, ties - 1
    return chosen[:used]


@kernel
def _select(values: Doubles, size: int, rank: int) -> tuple[float, int]:
    """Quickselect: the value of this rank from the top, and how many equal to it lie within."""
    while True:
        pivot, above, equal = values[size // 2], 0, 0
        for place in range(size):
            above += values[place] > pivot
            equal += values[place] == pivot
        if above < rank <= above + equal:
            return pivot, rank - above
        side, kept = (1.0 if above >= rank else -1.0), 0
        for place in range(size):
            values[kept] = values[place]
            kept += side * (values[place] - pivot) > 0
        size, rank = kept, (rank if side > 0 else rank - above - equal)
