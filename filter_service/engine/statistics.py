"""Running collection statistics, in fixed memory."""

import zlib
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from filter_service.engine.jit import kernel
from filter_service.engine.vectors import Doubles, Flags, Floats, Ints, Vectors
from filter_service.errors import StoreError

SLOTS = 1 << 22
"""Terms share counters by the low bits of their hash, which can only overstate a frequency."""

Counters = NDArray[np.uint32]


class Frequencies(NamedTuple):
    """What a batch of vectors is weighted against."""

    df: Ints
    """For each entry, the number of documents with its term."""
    documents: Ints
    """For each row, N."""
    mean_terms: Doubles
    """For each row, the mean number of distinct terms in a document."""
    mean_length: Doubles
    """For each row, the mean sum of a document's counts."""


@dataclass(slots=True)
class Statistics:
    counters: Counters = field(default_factory=lambda: np.zeros(SLOTS, np.uint32))
    documents: int = 0
    terms: int = 0
    length: int = 0

    def df(self, terms: Ints) -> Ints:
        return self.counters.take(terms & (SLOTS - 1)).astype(np.int64)

    def add(self, counts: Vectors) -> None:
        """Count each row as a new document."""
        np.add.at(self.counters, counts.terms & (SLOTS - 1), np.uint32(1))
        self.documents += len(counts)
        self.terms += len(counts.terms)
        self.length += int(_lengths(counts.offsets, counts.values).sum())

    def frequencies(self, counts: Vectors, new: Flags | None = None) -> Frequencies:
        """The statistics for each row, with the `new` rows up to and including it counted.

        Nothing stays counted, so a batch that fails to commit leaves no trace.
        """
        if new is None or not new.any():
            new = np.zeros(len(counts), np.bool_)
            df = self.df(counts.terms)
        else:
            df = _running_df(self.counters, counts.offsets, counts.terms & (SLOTS - 1), new)
        documents = self.documents + np.cumsum(new)
        terms = self.terms + np.cumsum(counts.lengths * new)
        length = self.length + np.cumsum(_lengths(counts.offsets, counts.values) * new)
        divisor = np.maximum(documents, 1)
        return Frequencies(df, documents, terms / divisor, length / divisor)

    def pack(self) -> bytes:
        """The stored form, deflated int64s: three totals, the gaps between used slots, counts."""
        used = np.flatnonzero(self.counters != 0)
        totals = [self.documents, self.terms, self.length]
        numbers = np.concatenate([totals, np.diff(used, prepend=0), self.counters[used]])
        return zlib.compress(numbers.astype("<i8").tobytes(), 1)

    @staticmethod
    def unpack(stored: bytes) -> "Statistics":
        try:
            numbers = np.frombuffer(zlib.decompress(stored), "<i8")
        except zlib.error:
            raise StoreError("the stored statistics are damaged; restore a backup") from None
        gaps, counts = np.split(numbers[3:], 2)
        counters = np.zeros(SLOTS, np.uint32)
        counters[np.cumsum(gaps)] = counts
        return Statistics(counters, *numbers[:3].tolist())


@kernel
def _lengths(offsets: Ints, values: Floats) -> Ints:
    """Whole numbers, so that totals do not depend on the order of adding."""
    lengths = np.zeros(len(offsets) - 1, np.int64)
    for row in range(len(lengths)):
        total = 0.5
        for entry in range(offsets[row], offsets[row + 1]):
            total += values[entry]
        lengths[row] = int(total)
    return lengths


@kernel
def _running_df(counters: Counters, offsets: Ints, slots: Ints, new: Flags) -> Ints:
    df = np.empty(len(slots), np.int64)
    for row in range(len(new)):
        for entry in range(offsets[row], offsets[row + 1]):
            counters[slots[entry]] += new[row]
        for entry in range(offsets[row], offsets[row + 1]):
            df[entry] = counters[slots[entry]]
    for row in range(len(new)):
        for entry in range(offsets[row], offsets[row + 1]):
            counters[slots[entry]] -= new[row]
    return df
