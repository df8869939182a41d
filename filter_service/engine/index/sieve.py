"""The fast filter: an upper bound on every row's sum, which never loses a match.

A document's terms are added a tier at a time, rarest first. By Cauchy-Schwarz the tiers still to
come add at most (length of the document's weights in them) * (length of the row's). Common terms
have the most postings and the least weight, so that bound soon leaves only a few rows, and the
walk stops as soon as scoring them exactly is cheaper than going on.
"""

import numpy as np

from filter_service.engine.index.forward import Forward
from filter_service.engine.index.postings import (
    LANES,
    LISTED,
    SHARES,
    Bytes,
    Postings,
    Shorts,
    Tiers,
)
from filter_service.engine.index.vocabulary import Ids
from filter_service.engine.jit import kernel
from filter_service.engine.vectors import Doubles, Floats, Ints

# What work costs, in listed postings. These steer when the walk stops, never what it finds.
SURVIVOR = 200
LIST = 20
CELL = 1 / 10
"""One row of a column, or of a search for survivors."""

_f = np.float32


@kernel
def survivors(postings: Postings, size: int, batch: Forward, ids: Ids) -> tuple[Ints, Ints]:
    """The documents and rows of all pairs that may fire, in order of document."""
    tiers, starts, rows, weights, column_of, columns, norms, bars = postings
    depth, width = norms.shape
    assert depth == LISTED + 1 and width % LANES == 0  # or Numba's cache of this file is stale
    room = 2 * np.diff(batch.offsets).max() + 4
    features, factors = np.zeros((depth, room), np.uint32), np.zeros((depth, room), np.float32)
    counts, squares = np.empty(depth, np.uint32), np.empty(depth)
    sums, hits = np.empty(width, np.float32), np.empty(width, np.int64)
    found = [0 for _ in range(0)]  # empty, but of a type that Numba can tell
    for document in range(len(batch.offsets) - 1):
        sums[:] = _sort(batch, document, ids, size, tiers, features, factors, counts, squares)
        for tier in range(depth):
            if tier == LISTED:
                _add_columns(sums, columns, column_of, features[tier], factors[tier], counts[tier])
            else:
                for at in range(counts[tier]):
                    feature, factor = features[tier, at], factors[tier, at]
                    for entry in range(np.uint64(starts[feature]), np.uint64(starts[feature + 1])):
                        sums[rows[entry]] += factor * _f(weights[entry])
            done, limit = LISTED, width
            if counts[tier + 1 :].any():
                cost = _cost(tier + 1, counts[tier + 1], width)
                if cost < width * CELL:
                    continue
                done, limit = tier, int(cost / SURVIVOR)
            rest = _f(1.001 * np.sqrt(squares[tier + 1 :].sum()))  # the excess covers its rounding
            count = _search(sums, rest, norms, bars, done, hits, limit)
            if count <= limit:
                for at in range(count):
                    found.append(document << 32 | hits[at])
                break
    pairs = np.array(found)
    return pairs >> 32, pairs & 0xFFFFFFFF


@kernel
def _cost(tier: int, features: int, width: int) -> float:
    """Of adding so many features of a tier. A list is taken to be of its tier's middle length."""
    return features * (width * CELL if tier == LISTED else LIST + 1.4 * SHARES[tier - 1] * width)


@kernel
def _sort(
    batch: Forward,
    document: int,
    ids: Ids,
    size: int,
    tiers: Tiers,
    features: Ids,
    factors: Floats,
    counts: Ids,
    squares: Doubles,
) -> np.float32:
    """Deal a document's features into tiers, and give the slack that its sums start from.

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
def _search(
    sums: Floats, rest: np.float32, norms: Shorts, bars: Shorts, tier: int, hits: Ints, limit: int
) -> int:
    """Put the rows that may still fire in `hits` and count them; give up once past `limit`."""
    count = 0
    for start in range(0, len(sums), LANES):
        reached = False
        for lane in range(LANES):
            row = np.uint64(start + lane)
            reached |= sums[row] + rest * _f(norms[tier, row]) >= _f(bars[tier, row])
        if reached:
            for lane in range(LANES):
                row = np.uint64(start + lane)
                hits[np.uint64(count)] = row
                count += sums[row] + rest * _f(norms[tier, row]) >= _f(bars[tier, row])
            if count > limit:
                break
    return count
