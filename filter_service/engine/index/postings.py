"""A block's rows by term, in one byte a weight.

Each row is scaled so that its largest weight is `LEVELS` at most, and its weights are rounded up.
A bonus is a weight on a feature of its own, for which every document with the term has weight 1.

Features fall into tiers by the share of rows that have them. Those of the last tier, the
commonest, are dense columns, which the processor adds in vector lanes. The rest are lists.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from filter_service.engine.index.forward import Forward
from filter_service.engine.index.vocabulary import Ids
from filter_service.engine.jit import kernel
from filter_service.engine.vectors import Doubles

LEVELS = 126
SHARES = (1 / 96, 1 / 48, 1 / 24)
"""A feature's tier is the number of these that its share of the rows exceeds."""
LISTED = len(SHARES)
"""The number of tiers with lists, and so the tier with columns."""
LANES = 64
"""Rows are padded to a multiple of this."""

UNREACHED = 32_767
"""The bar of a row that is gone, or is padding. Only an outsized document passes it."""

Bytes = NDArray[np.int8]
Shorts = NDArray[np.int16]
Tiers = NDArray[np.uint8]


class Postings(NamedTuple):
    """Feature t is the weight of term t; where there are bonuses, size + t is its bonus."""

    tiers: Tiers
    """By feature."""
    starts: Ids
    """By feature, where its list begins."""
    rows: NDArray[np.uint16]
    weights: Bytes
    column_of: Ids
    """By feature of the last tier. Column 0 is all zeros."""
    columns: Bytes
    norms: Shorts
    """By tier and row, the Euclidean length of the row's weights in later tiers, rounded up."""
    bars: Shorts
    """By tier and row, the cut less all that later bonuses can add, rounded down."""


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
    tiers = np.zeros(len(counts), np.uint8)
    for feature in range(len(counts)):
        for share in SHARES:
            tiers[feature] += counts[feature] > share * width

    # Every feature is listed first, which takes no branch; `_spread` then makes the columns.
    ends = np.cumsum(counts).astype(np.uint32) - counts
    rows, weights = np.empty(counts.sum(), np.uint16), np.empty(counts.sum(), np.int8)
    norms = np.zeros((LISTED + 1, width), np.int16)
    bars = np.full((LISTED + 1, width), UNREACHED, np.int16)
    squares, bonuses = np.empty(LISTED + 1), np.empty(LISTED + 1)
    for row in range(len(cuts)):
        first, last = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        extras = range(first, last if len(bonus) else first)
        largest, bonus_sum = np.float32(1e-20), 0.0
        for at in range(first, last):
            largest = max(largest, abs(exact[at]))
        for at in extras:
            largest = max(largest, abs(bonus[at]))
            bonus_sum += abs(bonus[at])
        cut = min(max(cuts[row], -1e300), 1e300)
        reach = abs(cut) + bonus_sum + largest * np.sqrt(last - first + 1)  # of bars and norms
        scale = min(LEVELS / np.float64(largest), 32_000 / reach)
        squares[:], bonuses[:] = 0, 0
        for at in range(first, last):
            term, weight = ids[at], exact[at] * scale
            rows[ends[term]], weights[ends[term]] = row, np.ceil(weight)
            ends[term] += 1
            squares[tiers[term]] += weight * weight
        for at in extras:
            if bonus[at] != 0:
                feature, weight = size + ids[at], bonus[at] * scale
                rows[ends[feature]], weights[ends[feature]] = row, np.ceil(weight)
                ends[feature] += 1
                bonuses[tiers[feature]] += max(weight, 0)
        square, bar = 0.0, cut * scale
        for tier in range(LISTED, -1, -1):
            norms[tier, row], bars[tier, row] = np.ceil(np.sqrt(square)), np.floor(bar)
            square += squares[tier]
            bar -= bonuses[tier]
    return _spread(tiers, counts, rows, weights, norms, bars)


@kernel
def _spread(
    tiers: Tiers,
    counts: Ids,
    rows: NDArray[np.uint16],
    weights: Bytes,
    norms: Shorts,
    bars: Shorts,
) -> Postings:
    """Move the last tier's lists into columns, and close the gaps."""
    starts, column_of = np.zeros(len(counts) + 1, np.uint32), np.zeros(len(counts), np.uint32)
    columns = np.zeros((1 + np.sum(tiers == LISTED), norms.shape[1]), np.int8)
    first, kept, column = np.uint64(0), np.uint64(0), 0
    for feature in range(len(counts)):
        last = first + counts[feature]
        if tiers[feature] == LISTED:
            column += 1
            column_of[feature] = column
            for at in range(first, last):
                columns[column, rows[at]] = weights[at]
        else:
            for at in range(first, last):
                rows[kept], weights[kept] = rows[at], weights[at]
                kept += np.uint64(1)
        first, starts[feature + 1] = last, kept
    rows, weights = rows[:kept].copy(), weights[:kept].copy()
    return Postings(tiers, starts, rows, weights, column_of, columns, norms, bars)
