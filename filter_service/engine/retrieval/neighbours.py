"""A quantized copy of many documents' vectors, to shortlist those most like one of them.

An entry is 20 bits of its term's hash and a 12-bit weight; a dense value is one byte. A scan of
that is quick, and its order is near enough for a shortlist that is then scored exactly.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from filter_service.engine.jit import kernel
from filter_service.engine.vectors import Floats, Ints, Vectors

_SLOTS, _LEVELS = 1 << 20, (1 << 12) - 1
_HEAVIEST = 2.0
"""Weights are on the scale of a cosine, so hardly any is above 1."""
SEGMENT = 4096


class _Segment(NamedTuple):
    seqs: Ints
    lengths: Ints
    entries: NDArray[np.uint32]
    dense: NDArray[np.int8]
    scales: Floats


@dataclass(frozen=True)
class Neighbours:
    """Holds about the latest `capacity` documents that it was given."""

    capacity: int
    _segments: tuple[_Segment, ...] = ()

    def plus(self, seqs: Ints, weights: Vectors) -> "Neighbours":
        # Never 0, since a term without weight may gain some as the statistics move on.
        levels = np.rint(weights.values * (_LEVELS / _HEAVIEST)).clip(1, _LEVELS)
        entries = weights.terms.astype(np.uint32) << 12 | levels.astype(np.uint32)
        dense = weights.dense_or_zeros(0)
        scales = np.abs(dense).max(axis=1, initial=1e-9) / 127
        rounded = np.rint(dense / scales[:, None]).astype(np.int8)
        segment = _Segment(seqs, weights.lengths, entries, rounded, scales)
        segments = list(self._segments)
        if segments and len(segments[-1].seqs) < SEGMENT:
            parts: Iterable[Any] = zip(segments.pop(), segment, strict=True)
            segment = _Segment(*(np.concatenate(pair) for pair in parts))
        segments.append(segment)
        while sum(len(each.seqs) for each in segments[1:]) >= self.capacity:
            del segments[0]
        return Neighbours(self.capacity, tuple(segments))

    def shortlist(self, query: Vectors, size: int) -> Ints:
        """The seqs of the documents with the largest positive products with the one row."""
        if not self._segments:
            return np.empty(0, np.int64)
        largest = float(query.values.max(initial=1e-9))
        table = np.zeros(_SLOTS, np.uint8)
        table[query.terms & (_SLOTS - 1)] = np.ceil(query.values / largest * 254)
        unit = largest / 254 * _HEAVIEST / _LEVELS
        direction = query.dense_or_zeros(0)[0]
        products = np.concatenate(
            [_products(segment, table, unit, direction) for segment in self._segments]
        )
        best = np.flatnonzero(products > 0)
        if len(best) > size:
            best = best[np.argpartition(-products[best], size)[:size]]
        return np.asarray(np.concatenate([segment.seqs for segment in self._segments])[best])


@kernel
def _products(
    segment: _Segment, table: NDArray[np.uint8], unit: float, direction: Floats
) -> Floats:
    products = np.empty(len(segment.seqs), np.float32)
    start = 0
    for row in range(len(products)):
        total = 0
        for entry in segment.entries[start : start + segment.lengths[row]]:
            total += table[entry >> np.uint32(12)] * np.int64(entry & np.uint32(_LEVELS))
        start += segment.lengths[row]
        products[row] = total * unit
    if len(direction):
        steps = np.rint(direction * 16384).astype(np.int16)  # integers add with SIMD
        for row in range(len(products)):
            dense, product = segment.dense[row], np.int32(0)
            for at in range(len(steps)):
                product = np.int32(product + np.int32(dense[at]) * np.int32(steps[at]))
            products[row] += product * segment.scales[row] / 16384
    return products
