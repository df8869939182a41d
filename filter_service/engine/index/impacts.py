"""A block's inverted index, with each weight quantized to a one-byte impact.

Each row is scaled so that its largest weight is `LEVELS` at most, and its weights are rounded up.
A bonus is a weight on a feature of its own, for which every document with the term has weight 1.

Features fall into tiers by the share of rows that have them. Those of the last tier, the
commonest, are dense columns, which are added with SIMD. The rest are postings lists. That layout
is what makes matching fast, so these postings do not use the general `TermDictionary`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from filter_service.engine.index.forward import Entries
from filter_service.engine.jit import kernel
from filter_service.engine.vectors import Doubles, Ids

LEVELS = 126
SHARES = (1 / 96, 1 / 48, 1 / 24)
"""A feature's tier is the number of these that its share of the rows exceeds."""
COLUMN_TIER = len(SHARES)
LANES = 64
"""Rows are padded to a multiple of this."""

UNREACHED = 32_767
"""The bound of a row that is deleted, or is padding. Only an outsized document passes it."""

Bytes = NDArray[np.int8]
Shorts = NDArray[np.int16]
Tiers = NDArray[np.uint8]
RowNumbers = NDArray[np.uint16]


class Impacts(NamedTuple):
    """Feature t is the weight of term t; where there are bonuses, size + t is its bonus."""

    tiers: Tiers
    """By feature."""
    starts: Ids
    """By feature, where its postings begin in `rows` and `weights`."""
    rows: RowNumbers
    weights: Bytes
    column_of: Ids
    """By feature of the last tier. Column 0 is all zeros."""
    columns: Bytes
    norms: Shorts
    """By tier and row, the Euclidean length of the row's weights in later tiers, rounded up."""
    bounds: Shorts
    """By tier and row, the cut less all that later bonuses can add, rounded down."""


@kernel
def quantize(entries: Entries, cuts: Doubles, size: int) -> Impacts:
    """`size` is that of the vocabulary."""
    offsets, ids, exact, bonus = entries
    assert len(cuts) <= 1 << 16
    width = -(-len(cuts) // LANES) * LANES
    df = np.zeros(2 * size if len(bonus) else size, np.uint32)
    for entry in range(len(ids)):
        df[ids[entry]] += 1
    for entry in range(len(bonus)):
        df[size + ids[entry]] += bonus[entry] != 0
    tiers = np.zeros(len(df), np.uint8)
    for feature in range(len(df)):
        for share in SHARES:
            tiers[feature] += df[feature] > share * width

    # Every feature gets a list first, which takes no branch; the columns are split off after.
    ends = np.cumsum(df).astype(np.uint32) - df
    rows, weights = np.empty(df.sum(), np.uint16), np.empty(df.sum(), np.int8)
    norms = np.zeros((COLUMN_TIER + 1, width), np.int16)
    bounds = np.full((COLUMN_TIER + 1, width), UNREACHED, np.int16)
    squares, bonuses = np.empty(COLUMN_TIER + 1), np.empty(COLUMN_TIER + 1)
    for row in range(len(cuts)):
        first, last = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        bonus_entries = range(first, last if len(bonus) else first)
        largest, bonus_sum = np.float32(1e-20), 0.0
        for at in range(first, last):
            largest = max(largest, abs(exact[at]))
        for at in bonus_entries:
            largest = max(largest, abs(bonus[at]))
            bonus_sum += abs(bonus[at])
        cut = min(max(cuts[row], -1e300), 1e300)
        reach = abs(cut) + bonus_sum + largest * np.sqrt(last - first + 1)
        scale = min(LEVELS / np.float64(largest), 32_000 / reach)  # bounds and norms fit int16
        squares[:], bonuses[:] = 0, 0
        for at in range(first, last):
            term, weight = ids[at], exact[at] * scale
            rows[ends[term]], weights[ends[term]] = row, np.ceil(weight)
            ends[term] += 1
            squares[tiers[term]] += weight * weight
        for at in bonus_entries:
            if bonus[at] != 0:
                feature, weight = size + ids[at], bonus[at] * scale
                rows[ends[feature]], weights[ends[feature]] = row, np.ceil(weight)
                ends[feature] += 1
                bonuses[tiers[feature]] += max(weight, 0)
        square, bound = 0.0, cut * scale
        for tier in range(COLUMN_TIER, -1, -1):
            norms[tier, row], bounds[tier, row] = np.ceil(np.sqrt(square)), np.floor(bound)
            square += squares[tier]
            bound -= bonuses[tier]
    starts, rows, weights, column_of, columns = _split_columns(tiers, df, rows, weights, width)
    return Impacts(tiers, starts, rows, weights, column_of, columns, norms, bounds)


@kernel
def _split_columns(
    tiers: Tiers, df: Ids, rows: RowNumbers, weights: Bytes, width: int
) -> tuple[Ids, RowNumbers, Bytes, Ids, Bytes]:
    """Move the last tier's lists into columns, and close the gaps."""
    starts, column_of = np.zeros(len(df) + 1, np.uint32), np.zeros(len(df), np.uint32)
    columns = np.zeros((1 + np.sum(tiers == COLUMN_TIER), width), np.int8)
    first, kept, column = np.uint64(0), np.uint64(0), 0
    for feature in range(len(df)):
        last = first + df[feature]
        if tiers[feature] == COLUMN_TIER:
            column += 1
            column_of[feature] = column
            for at in range(first, last):
                columns[column, rows[at]] = weights[at]
        else:
            for at in range(first, last):
                rows[kept], weights[kept] = rows[at], weights[at]
                kept += np.uint64(1)
        first, starts[feature + 1] = last, kept
    return starts, rows[:kept].copy(), weights[:kept].copy(), column_of, columns
