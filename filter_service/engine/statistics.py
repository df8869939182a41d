"""Collection statistics, in fixed memory: the running counts, and an epoch's frozen copy."""

import zlib
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from filter_service.engine.jit import kernel
from filter_service.engine.vectors import Doubles, Flags, Ints, Vectors, offsets_of, row_sums
from filter_service.errors import StoreError

SLOTS = 1 << 22
"""Terms share counters by the low bits of their hash, which can only overstate a frequency."""

Counters = NDArray[np.uint32]

_BYTES = np.uint64(0x0101010101010101)
_EVERY_2, _EVERY_4, _EVERY_8 = (_BYTES * np.uint64(mask) for mask in (0x55, 0x33, 0x0F))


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


class CollectionStatistics(ABC):
    counters: Counters
    documents: int
    terms: int
    length: int

    @abstractmethod
    def df(self, terms: Ints) -> Ints: ...

    def frequencies(self, counts: Vectors) -> Frequencies:
        return self._frequencies(counts, self.df(counts.terms), np.zeros(len(counts), np.bool_))

    def _frequencies(self, counts: Vectors, df: Ints, new: Flags) -> Frequencies:
        documents = self.documents + np.cumsum(new)
        terms = self.terms + np.cumsum(counts.lengths * new)
        length = self.length + np.cumsum(_lengths(counts) * new)
        divisor = np.maximum(documents, 1)
        return Frequencies(df, documents, terms / divisor, length / divisor)


@dataclass
class Statistics(CollectionStatistics):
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
        self.length += int(_lengths(counts).sum())

    def running_frequencies(self, counts: Vectors, new: Flags) -> Frequencies:
        """The statistics for each row, with the `new` rows up to and including it counted.

        Nothing stays counted, so a batch that fails to commit leaves no trace.
        """
        if not new.any():
            return self.frequencies(counts)
        df = _running_df(self.counters, counts.offsets, counts.terms & (SLOTS - 1), new)
        return self._frequencies(counts, df, new)

    def pack(self) -> bytes:
        """The stored form, deflated int64s: three totals, the gaps between used slots, counts."""
        used = np.flatnonzero(self.counters != 0)
        totals = [self.documents, self.terms, self.length]
        numbers = np.concatenate([totals, np.diff(used, prepend=0), self.counters[used]])
        return zlib.compress(numbers.astype("<i8").tobytes(), 1)

    @staticmethod
    def unpack(stored: bytes) -> "Statistics":
        slots, counts, totals = _unpacked(stored)
        return Statistics(_counters(slots, counts), *totals)


class FrozenStatistics(CollectionStatistics):
    """Holds only the used slots' counts, and finds each by its rank in a bitmap of those slots.

    That stays in the processor's cache, where learning looks up every term of every profile.
    """

    def __init__(self, slots: Ints, counts: Ints, documents: int, terms: int, length: int) -> None:
        """The slots ascend."""
        self.documents, self.terms, self.length = documents, terms, length
        self._bitmap = np.zeros(SLOTS // 64, np.uint64)
        np.add.at(self._bitmap, slots >> 6, np.uint64(1) << (slots & 63).astype(np.uint64))
        self._ranks = offsets_of(np.bitwise_count(self._bitmap)).astype(np.uint32)
        self._counts = np.append(0, counts).astype(np.uint32)

    def df(self, terms: Ints) -> Ints:
        return _ranked_df(self._bitmap, self._ranks, self._counts, terms)

    @cached_property
    def counters(self) -> Counters:  # type: ignore[override]
        used = np.unpackbits(self._bitmap.astype("<u8").view(np.uint8), bitorder="little")
        return _counters(np.flatnonzero(used.view(np.bool_)), self._counts[1:])

    @staticmethod
    def of(documents: Vectors) -> "FrozenStatistics":
        """Of these term counts alone."""
        slots, counts = np.unique(documents.terms & (SLOTS - 1), return_counts=True)
        length = int(_lengths(documents).sum())
        return FrozenStatistics(slots, counts, len(documents), len(documents.terms), length)

    @staticmethod
    def unpack(stored: bytes) -> "FrozenStatistics":
        """From `Statistics.pack`."""
        slots, counts, totals = _unpacked(stored)
        return FrozenStatistics(slots, counts, *totals)


def _unpacked(stored: bytes) -> tuple[Ints, Ints, list[int]]:
    """The used slots, their counts, and the three totals."""
    try:
        numbers = np.frombuffer(zlib.decompress(stored), "<i8")
    except zlib.error:
        raise StoreError("the stored statistics are damaged; restore a backup") from None
    gaps, counts = np.split(numbers[3:], 2)
    return np.cumsum(gaps), counts, numbers[:3].tolist()


def _counters(slots: Ints, counts: Ints | Counters) -> Counters:
    counters = np.zeros(SLOTS, np.uint32)
    counters[slots] = counts
    return counters


def _lengths(counts: Vectors) -> Ints:
    """Whole numbers, so that totals do not depend on the order of adding."""
    return (row_sums(counts.offsets, counts.values) + 0.5).astype(np.int64)


@kernel
def _ranked_df(bitmap: NDArray[np.uint64], ranks: Counters, counts: Counters, terms: Ints) -> Ints:
    """`ranks` has the number of used slots before each word. `counts` starts with a 0."""
    df = np.empty(len(terms), np.int64)
    for entry in range(len(terms)):
        slot = np.uint64(terms[entry] & (SLOTS - 1))
        word, bit = slot >> np.uint64(6), slot & np.uint64(63)
        so_far = bitmap[word] << (np.uint64(63) - bit)
        df[entry] = counts[(ranks[word] + _popcount(so_far)) * (so_far >> np.uint64(63))]
    return df


@kernel
def _popcount(bits: np.uint64) -> np.uint64:
    """Sums of 2, 4 and 8 bits, then of the bytes. The compiler makes it one instruction."""
    bits -= (bits >> np.uint64(1)) & _EVERY_2
    bits = (bits & _EVERY_4) + ((bits >> np.uint64(2)) & _EVERY_4)
    bits = (bits + (bits >> np.uint64(4))) & _EVERY_8
    return np.uint64(bits * _BYTES) >> np.uint64(56)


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
