"""The fast filter: an upper bound on every row's sum, which never loses a match.

A document's terms are added a tier at a time, rarest first. By Cauchy-Schwarz the tiers still to
come add at most (length of the document's weights in them) * (length of the row's). Common terms
have the most postings and the least weight, so that bound soon leaves only a few rows, and the
walk stops as soon as scoring them exactly is cheaper than going on.
"""

import numpy as np

from filter_service.engine.index.forward import Forward
from filter_service.engine.index.postings import LANES, LISTED, SHARES, Bytes, Postings, Tiers
from filter_service.engine.index.vocabulary import Ids
from filter_service.engine.jit import kernel
from filter_service.engine.vectors import Doubles, Floats, Ints

# What work costs, in listed postings. These steer when the walk stops, never what it finds.
SURVIVOR = 200
LIST = 20
CELL = 1 / 16
"""One row of a column, or of a search for survivors."""


@kernel
def survivors(postings: Postings, size: int, batch: Forward, ids: Ids) -> tuple[Ints, Ints]:
    """The documents and rows of all pairs that may fire, in order of document."""
    tiers, starts, rows, weights, column_of, columns, norms, bars = postings
    width, room = norms.shape[1], 2 * np.diff(batch.offsets).max() + 4
    features = np.zeros((LISTED + 1, room), np.uint32)
    factors = np.zeros((LISTED + 1, room), np.float32)
    counts, squares = np.empty(LISTED + 1, np.uint32), np.empty(LISTED + 1)
    sums, hits = np.empty(width, np.float32), np.empty(width, np.int64)
    found = [0 for _ in range(0)]  # empty, but of a type that Numba can tell
    for document in range(len(batch.offsets) - 1):
        slack = _sort(batch, document, ids, size, tiers, features, factors, counts, squares)
        sums[:] = slack
        for tier in range(LISTED + 1):
            if tier == LISTED:
                _add_columns(sums, columns, column_of, features[tier], factors[tier], counts[tier])
            else:
                for at in range(counts[tier]):
                    feature, factor = features[tier, at], factors[tier, at]
                    for entry in range(starts[feature], starts[feature + np.uint32(1)]):
                        sums[rows[entry]] += factor * np.float32(weights[entry])
            square, left = 0.0, 0
            for later in range(tier + 1, LISTED + 1):
                square += squares[later]
                left += counts[later]
            limit = width
            if left:
                cost = counts[LISTED] * width * CELL
                if tier + 1 < LISTED:
                    cost = counts[tier + 1] * (LIST + 1.4 * SHARES[tier] * width)
                if cost < width * CELL:
                    continue
                limit = int(cost / SURVIVOR)
            rest = np.float32(1.001 * np.sqrt(square))  # the excess outweighs its own rounding
            count = _search(sums, rest, norms, bars, tier if left else LISTED, hits, limit)
            if count <= limit:
                for at in range(count):
                    found.append(document << 32 | hits[at])
                break
    pairs = np.array(found)
    return pairs >> 32, pairs & 0xFFFFFFFF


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
            sums[row] += (p * np.float32(columns[a, row]) + q * np.float32(columns[b, row])) + (
                r * np.float32(columns[c, row]) + s * np.float32(columns[d, row])
            )


@kernel
def _search(
    sums: Floats, rest: np.float32, norms: Floats, bars: Floats, tier: int, hits: Ints, limit: int
) -> int:
    """Put the rows that may still fire in `hits` and count them; give up once past `limit`."""
    count = 0
    for start in range(0, len(sums), LANES):
        reached = False
        for lane in range(LANES):
            row = np.uint64(start + lane)
            reached |= sums[row] + rest * norms[tier, row] >= bars[tier, row]
        if reached:
            for lane in range(LANES):
                row = np.uint64(start + lane)
                hits[np.uint64(count)] = row
                count += sums[row] + rest * norms[tier, row] >= bars[tier, row]
            if count > limit:
                break
    return count
