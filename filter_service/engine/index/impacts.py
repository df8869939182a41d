"""A block's inverted index, with each weight and bonus quantized to a one-byte impact.

Each row is scaled so that its largest impact is `LEVELS` at most, and impacts are rounded up.

Terms fall into tiers by the share of rows that have them. Those of the last tier, the commonest,
are dense columns, which are added with SIMD. The rest are postings lists. That layout is what
makes matching fast, so these postings do not use the general `TermDictionary`.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from filter_service.engine.index.forward import Entries
from filter_service.engine.jit import kernel
from filter_service.engine.vectors import Doubles, Flags, Floats, Ids

LEVELS = 126
BONUS_STEPS, BOUND_STEPS = 4, 32
"""Bonuses, and norms and bounds, are measured in so many steps for each level of a weight."""
REACH = 1000
"""The most levels that a row's cut or Euclidean length may have, together with all its bonuses."""
LONGEST_ROW = 11_000
"""Beyond this, counting 2 for a weight and 6 for a bonus, rounding could overflow a row's sum."""

SHARES = (1 / 192, 1 / 128, 1 / 80, 1 / 52, 1 / 35, 1 / 24, 1 / 16, 1 / 10, 1 / 6)
"""A term's tier is the number of these that its share of the rows exceeds."""
COLUMN_TIER = len(SHARES)
STRETCH = 512
"""The rows that a scan takes at a time. A block is padded to a multiple of this."""

UNREACHED = 32_767
"""The bound of a row that is deleted, or is padding. Only an outsized document passes it."""

Bytes = NDArray[np.int8]
Shorts = NDArray[np.int16]
Tiers = NDArray[np.uint8]
RowNumbers = NDArray[np.uint16]


class Impacts(NamedTuple):
    tiers: Tiers
    """By term."""
    spans: Ids
    """By term, where its list or its column starts and ends."""
    rows: RowNumbers
    """Of the lists, which come before the columns."""
    values: Bytes
    """The weights of all lists and columns. If there are bonuses, they follow in the same order."""
    bonus_offset: int
    """0 if there are none."""
    lowest: int
    """The most negative weight, or 0."""
    norms: Shorts
    """By tier and row, the Euclidean length of the row's weights in later tiers, rounded up."""
    bounds: Shorts
    """By tier and row, the cut less all that later bonuses can add, rounded down."""


@kernel
def quantize(entries: Entries, cuts: Doubles, size: int) -> Impacts:
    """`size` is that of the vocabulary."""
    offsets, ids, weights, bonuses, earning = entries
    assert len(cuts) <= 1 << 16
    width = -(-len(cuts) // STRETCH) * STRETCH
    tiers, spans, postings, total = _lay_out(ids, size, width)
    rows = np.empty(postings + 1, np.uint16)
    values = np.zeros(2 * total if len(bonuses) else total, np.int8)
    norms = np.zeros((COLUMN_TIER + 1, width), np.int16)
    bounds = np.full((COLUMN_TIER + 1, width), UNREACHED, np.int16)
    squares, earners = np.empty(COLUMN_TIER + 1), np.empty(COLUMN_TIER + 1)
    ends, lowest = spans[:, 0].copy(), 0.0
    for row in range(len(cuts)):
        first, last = offsets[row], offsets[row + 1]
        cut = min(max(cuts[row], -1e300), 1e300)
        bonus = np.float64(bonuses[row]) if len(bonuses) else 0.0
        scale = _scale(weights[first:last], earning[first:last], bonus, cut)
        impact = int(np.ceil(BONUS_STEPS * scale * bonus))
        squares[:], earners[:] = 0, 0
        for at in range(np.uint64(first), np.uint64(last)):
            term, weight = ids[at], scale * np.float64(weights[at])
            tier = tiers[term]
            listed = tier != COLUMN_TIER  # no branch on it, since none could be predicted
            place = np.uint64(ends[term] + row * (1 - listed))
            ends[term] += listed
            rows[min(place, np.uint64(postings))], values[place] = row, np.ceil(weight)
            squares[tier] += weight * weight
            lowest = min(lowest, weight)
            if impact:
                values[np.uint64(total) + place] = impact * int(earning[at])
                earners[tier] += int(earning[at])
        square, bound = 0.0, cut * scale
        for later in range(COLUMN_TIER, -1, -1):
            norms[later, row] = np.ceil(BOUND_STEPS * np.sqrt(square))
            bounds[later, row] = np.floor(BOUND_STEPS * bound)
            square += squares[later]
            bound -= earners[later] * scale * max(bonus, 0)
    offset = total if len(bonuses) else 0
    return Impacts(tiers, spans, rows, values, offset, int(np.floor(lowest)), norms, bounds)


@kernel
def _lay_out(ids: NDArray[Any], size: int, width: int) -> tuple[Tiers, Ids, int, int]:
    """Each term's tier and span, where the lists end, and where the columns end."""
    df = np.zeros(size, np.int64)
    for entry in range(len(ids)):
        df[ids[entry]] += 1
    tiers, spans = np.zeros(size, np.uint8), np.empty((size, 2), np.uint32)
    postings = 0
    for term in range(size):
        for share in SHARES:
            tiers[term] += df[term] > share * width
        if tiers[term] != COLUMN_TIER:
            spans[term, 0], spans[term, 1] = postings, postings + df[term]
            postings += df[term]
    total = postings
    for term in range(size):
        if tiers[term] == COLUMN_TIER:
            spans[term, 0], spans[term, 1] = total, total + width
            total += width
    return tiers, spans, postings, total


@kernel
def _scale(weights: Floats, earning: Flags, bonus: float, cut: float) -> float:
    """Levels for each unit of weight. At 0 the row is a candidate for every document."""
    largest, square, earners = max(BONUS_STEPS * abs(bonus), 1e-20), 0.0, 0
    for at in range(len(weights)):
        weight = np.float64(weights[at])
        largest = max(largest, abs(weight))
        square += weight * weight
    for at in range(len(earning)):
        earners += int(earning[at])
    if 2 * len(weights) + 6 * earners > LONGEST_ROW:
        return 0.0
    reach = max(abs(cut), np.sqrt(square), 1e-20) + earners * abs(bonus)
    return float(min(LEVELS / largest, REACH / reach))
