"""A block's rows by term, in one byte a weight: a fast filter that never loses a match.

Each row is scaled so that its largest weight is `LEVELS`, and its weights are rounded up. For a
document without negative weights the rounded sum is then at least the true one; `_slack` covers
negative weights and the rounding of float32. A bonus is a weight on a feature of its own, for
which every document with the term has weight 1.

A feature in many of the rows is a dense column, which the processor adds in vector lanes. The
rest are lists of rows and weights.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from filter_service.engine.index.forward import Forward
from filter_service.engine.index.vocabulary import Ids
from filter_service.engine.jit import kernel
from filter_service.engine.vectors import Doubles, Floats, Ints

LEVELS = 126
DENSE = 32
"""A feature in more than one row of this many gets a column."""
LANES = 128
"""Rows are padded to a multiple of this, and searched for survivors so many at a time."""

Bytes = NDArray[np.int8]


class Postings(NamedTuple):
    """Feature t is the weight of term t; where there are bonuses, size + t is its bonus."""

    opening: Floats
    """Each row's sum before any term: its scaled cut, negated. -inf for a row that is gone."""
    column_of: Ids
    """By feature; 0, a column of zeros, for those with a list."""
    columns: Bytes
    starts: Ids
    """By feature, where its list begins."""
    rows: NDArray[np.uint16]
    weights: Bytes


@kernel
def invert(forward: Forward, cuts: Doubles, size: int) -> Postings:
    offsets, ids, exact, bonus = forward
    assert len(cuts) <= 1 << 16
    width = -(-len(cuts) // LANES) * LANES
    counts = np.zeros(2 * size if len(bonus) else size, np.uint32)
    for entry in range(len(ids)):
        counts[ids[entry]] += 1
    for entry in range(len(bonus)):
        counts[size + ids[entry]] += bonus[entry] != 0

    column_of = np.zeros(len(counts), np.uint32)
    starts = np.zeros(len(counts) + 1, np.uint32)
    height = 1
    for feature in range(len(counts)):
        dense = counts[feature] * DENSE > width
        column_of[feature] = height * dense
        height += dense
        starts[feature + 1] = starts[feature] + counts[feature] * (not dense)

    opening = np.full(width, -np.inf, np.float32)
    columns = np.zeros((height, width), np.int8)
    rows, weights = np.empty(starts[-1], np.uint16), np.empty(starts[-1], np.int8)
    # Columns are filled like lists and spread out afterwards, which needs no branch on the way.
    ends = np.cumsum(counts).astype(np.uint32) - counts
    all_rows, all_weights = np.empty(counts.sum(), np.uint16), np.empty(counts.sum(), np.int8)
    for row in range(len(cuts)):
        span = slice(offsets[row], offsets[row + 1])
        terms, values, extras = ids[span], exact[span], bonus[span]
        scale = LEVELS / max(_largest(values), _largest(extras), 1e-20)
        opening[row] = -cuts[row] * scale
        for entry in range(len(terms)):
            at = ends[terms[entry]]
            all_rows[at], all_weights[at] = row, np.ceil(values[entry] * scale)
            ends[terms[entry]] += 1
        for entry in range(len(extras)):
            if extras[entry] != 0:
                at = ends[size + terms[entry]]
                all_rows[at], all_weights[at] = row, np.ceil(extras[entry] * scale)
                ends[size + terms[entry]] += 1
    for feature in range(len(counts)):
        first = np.uint32(ends[feature] - counts[feature])
        if column_of[feature]:
            for at in range(first, ends[feature]):
                columns[column_of[feature], all_rows[at]] = all_weights[at]
        else:
            for at in range(first, ends[feature]):
                to = np.uint32(at - first + starts[feature])
                rows[to], weights[to] = all_rows[at], all_weights[at]
    return Postings(opening, column_of, columns, starts, rows, weights)


@kernel
def _largest(values: Floats) -> float:
    largest = np.float32(0)
    for entry in range(len(values)):
        largest = max(largest, abs(values[entry]))
    return float(largest)


@kernel
def survivors(postings: Postings, size: int, batch: Forward, ids: Ids) -> tuple[Ints, Ints]:
    """The documents and rows of all pairs that may fire, in order of document."""
    opening, column_of, columns, starts, rows, weights = postings
    sums = np.empty_like(opening)
    room = 2 * np.diff(batch.offsets).max() + 4
    chosen, factors = np.zeros(room, np.uint32), np.zeros(room, np.float32)
    found = [0 for _ in range(0)]  # empty, but of a type that Numba can tell
    for document in range(len(batch.offsets) - 1):
        for row in range(len(sums)):
            sums[row] = opening[row]
        dense, features, mass, negative = 0, 0, 0.0, 0.0
        for entry in range(batch.offsets[document], batch.offsets[document + 1]):
            feature, factor = np.uint64(ids[batch.ids[entry]]), batch.weights[entry]
            while feature < len(column_of):  # the term's weight, and then its bonus
                chosen[dense], factors[dense] = column_of[feature], factor
                dense += column_of[feature] != 0
                for at in range(starts[feature], starts[feature + np.uint64(1)]):
                    sums[rows[at]] += factor * np.float32(weights[at])
                features += 1
                mass += abs(factor)
                negative -= min(factor, 0)
                feature, factor = feature + np.uint64(size), np.float32(1)
        chosen[dense : dense + 4] = 0
        for first in range(0, dense, 4):
            _add_four(sums, columns, chosen, factors, first)
        floor = np.float32(-_slack(features, mass, negative))
        for first in range(0, len(sums), LANES):
            if _reached(sums, first, floor):
                for row in range(first, first + LANES):
                    if sums[row] >= floor:
                        found.append(document << 32 | row)
    pairs = np.array(found)
    return pairs >> 32, pairs & 0xFFFFFFFF


@kernel
def _add_four(sums: Floats, columns: Bytes, chosen: Ids, factors: Floats, first: int) -> None:
    """Four columns in one pass, so that the sums are read and written a quarter as often."""
    a, b, c, d = chosen[first], chosen[first + 1], chosen[first + 2], chosen[first + 3]
    p, q, r, s = factors[first], factors[first + 1], factors[first + 2], factors[first + 3]
    for row in range(len(sums)):
        sums[row] += (p * np.float32(columns[a, row]) + q * np.float32(columns[b, row])) + (
            r * np.float32(columns[c, row]) + s * np.float32(columns[d, row])
        )


@kernel
def _reached(sums: Floats, first: int, floor: np.float32) -> bool:
    reached = False
    for lane in range(LANES):
        reached |= sums[np.uint64(first + lane)] >= floor
    return reached


@kernel
def _slack(features: int, mass: float, negative: float) -> float:
    """How far below zero the sum of a row that fires can end.

    Rounding a weight up adds less than 1, which a negative document weight turns into a loss.
    The terms' magnitudes add up to at most M = 127 * mass, and a cut matters only within M of 0,
    so each of the float32 operations (two a feature, and the cut's) errs by 2M / 2^24 at most.
    That is doubled for errors of errors.
    """
    return negative + (2 * features + 1) * 4 * 127 * mass / 2**24
