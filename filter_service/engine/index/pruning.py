"""Safe dynamic pruning: upper bounds on every row's sum, which never lose a match.

Scoring is term at a time and stops early, as in MaxScore, but it bounds the unread terms by their
L2 norms, as L2AP does. A document's terms are added a tier at a time, rarest first. By
Cauchy-Schwarz, a row can then fire only if

    sum so far + |document's weights in later tiers| * |row's weights in later tiers| >= bound

Common terms have the most postings and the least weight, so this soon leaves few candidates, and
the walk stops as soon as scoring them exactly is cheaper than going on.
"""

import numpy as np

from filter_service.engine.index.forward import Entries, ForwardIndex
from filter_service.engine.index.impacts import (
    COLUMN_TIER,
    LANES,
    SHARES,
    UNREACHED,
    Bytes,
    Impacts,
    Shorts,
    Tiers,
    quantize,
)
from filter_service.engine.jit import kernel
from filter_service.engine.vectors import Doubles, Floats, Ids, Ints

# What work costs, in postings added. These steer when the walk stops, never what it finds.
CANDIDATE_COST = 200
LIST_COST = 20
CELL_COST = 1 / 10
"""One row of a column, or of a scan for candidates."""

_f = np.float32


class PruningSearcher:
    def __init__(self, rows: ForwardIndex, cuts: Doubles) -> None:
        self._rows, self._cuts, self._size = rows, cuts, len(rows.vocabulary)
        self._impacts = quantize(rows.entries, cuts, self._size)

    def skip(self, rows: Ints) -> None:
        self._impacts.bounds[:, rows] = UNREACHED

    def search(self, batch: ForwardIndex) -> tuple[Ints, Ints, Doubles]:
        ids = self._rows.translate(batch)
        documents, rows = _candidates(self._impacts, self._size, batch.entries, ids)
        real = rows < len(self._cuts)  # not padding
        documents, rows = documents[real], rows[real]
        margins = self._rows.products(batch, ids, documents, rows) - self._cuts[rows]
        fired = margins >= 0
        return documents[fired], rows[fired], margins[fired]


@kernel
def _candidates(impacts: Impacts, size: int, batch: Entries, ids: Ids) -> tuple[Ints, Ints]:
    """The documents and rows of all pairs that may fire, in order of document."""
    tiers, starts, rows, weights, column_of, columns, norms, bounds = impacts
    depth, width = norms.shape
    room = 2 * np.diff(batch.offsets).max() + 4
    features, factors = np.zeros((depth, room), np.uint32), np.zeros((depth, room), np.float32)
    counts, squares = np.empty(depth, np.uint32), np.empty(depth)
    sums, hits = np.empty(width, np.float32), np.empty(width, np.int64)
    found = [0 for _ in range(0)]  # empty, but of a type that Numba can tell
    for document in range(len(batch.offsets) - 1):
        sums[:] = _by_tier(batch, document, ids, size, tiers, features, factors, counts, squares)
        for tier in range(depth):
            if tier == COLUMN_TIER:
                _add_columns(sums, columns, column_of, features[tier], factors[tier], counts[tier])
            else:
                for at in range(counts[tier]):
                    feature, factor = features[tier, at], factors[tier, at]
                    for entry in range(np.uint64(starts[feature]), np.uint64(starts[feature + 1])):
                        sums[rows[entry]] += factor * _f(weights[entry])
            done, limit = COLUMN_TIER, width
            if counts[tier + 1 :].any():
                cost = _cost(tier + 1, counts[tier + 1], width)
                if cost < width * CELL_COST:
                    continue
                done, limit = tier, int(cost / CANDIDATE_COST)
            rest = _f(1.001 * np.sqrt(squares[tier + 1 :].sum()))  # the excess covers its rounding
            count = _scan(sums, rest, norms, bounds, done, hits, limit)
            if count <= limit:
                for at in range(count):
                    found.append(document << 32 | hits[at])
                break
    pairs = np.array(found)
    return pairs >> 32, pairs & 0xFFFFFFFF


@kernel
def _cost(tier: int, features: int, width: int) -> float:
    """Of adding so many features of a tier. A list is taken to be of its tier's middle length."""
    if tier == COLUMN_TIER:
        return features * width * CELL_COST
    return features * (LIST_COST + 1.4 * SHARES[tier - 1] * width)


@kernel
def _by_tier(
    batch: Entries,
    document: int,
    ids: Ids,
    size: int,
    tiers: Tiers,
    features: Ids,
    factors: Floats,
    counts: Ids,
    squares: Doubles,
) -> np.float32:
    """Sort a document's features into tiers, and give the slack that its sums start from.

    By tier, it fills in the features, the document's weights for them (`factors`), their count
    and the sum of the squared weights.

    Rounding a row's weight up adds less than 1, which a negative document weight turns into a
    loss. And no partial sum passes 127 * mass, so each float32 operation (two a feature, and a
    few besides) errs by at most 127 * mass / 2^24; that is doubled for errors of errors.
    """
    counts[:], squares[:] = 0, 0
    mass, negative = 0.0, 0.0
    first, last = np.uint64(batch.offsets[document]), np.uint64(batch.offsets[document + 1])
    for shift in range(0, len(tiers), size):  # the terms' weights, then their bonuses
        for entry in range(first, last):
            term = ids[batch.ids[entry]]
            feature = np.uint32(term + shift)
            factor, tier = np.float32(1) if shift else batch.weights[entry], tiers[feature]
            features[tier, counts[tier]], factors[tier, counts[tier]] = feature, factor
            counts[tier] += term != 0
            squares[tier] += 0 if shift else np.float64(factor) * factor
            mass += abs(float(factor))
            negative -= min(float(factor), 0)
    return np.float32(negative + (2 * counts.sum() + 8) * 2 * 127 * mass / 2**24)


@kernel
def _add_columns(
    sums: Floats, columns: Bytes, column_of: Ids, features: Ids, factors: Floats, count: int
) -> None:
    """Four in a pass, so that the sums are read and written a quarter as often."""
    features[count : count + 4] = 0
    for at in range(0, count, 4):
        a, b = column_of[features[at]], column_of[features[at + 1]]
        c, d = column_of[features[at + 2]], column_of[features[at + 3]]
        p, q, r, s = factors[at], factors[at + 1], factors[at + 2], factors[at + 3]
        for row in range(len(sums)):
            pair = p * _f(columns[a, row]) + q * _f(columns[b, row])
            sums[row] += pair + (r * _f(columns[c, row]) + s * _f(columns[d, row]))


@kernel
def _scan(
    sums: Floats, rest: np.float32, norms: Shorts, bounds: Shorts, tier: int, hits: Ints, limit: int
) -> int:
    """Put the rows that may still fire in `hits` and count them; give up once past `limit`."""
    count = 0
    for start in range(0, len(sums), LANES):
        reached = False
        for lane in range(LANES):  # no branch, so it compiles to SIMD
            row = np.uint64(start + lane)
            reached |= sums[row] + rest * _f(norms[tier, row]) >= _f(bounds[tier, row])
        if reached:
            for lane in range(LANES):
                row = np.uint64(start + lane)
                hits[np.uint64(count)] = row
                count += sums[row] + rest * _f(norms[tier, row]) >= _f(bounds[tier, row])
            if count > limit:
                break
    return count
