"""Sparse vectors over 64-bit term hashes, a batch at a time."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Flags = NDArray[np.bool_]

_STORED = np.dtype([("term", "<i8"), ("value", "<f4")])


def offsets_of(lengths: Ints | Sequence[int]) -> Ints:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


@dataclass(frozen=True, slots=True)
class Vectors:
    """Compressed rows. Within a row the terms ascend; values are counts or weights."""

    offsets: Ints
    terms: Ints
    values: Floats

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @property
    def row_numbers(self) -> Ints:
        """The row of each entry."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def row(self, index: int) -> tuple[Ints, Floats]:
        span = slice(self.offsets[index], self.offsets[index + 1])
        return self.terms[span], self.values[span]

    def with_values(self, values: Floats | Doubles) -> "Vectors":
        return Vectors(self.offsets, self.terms, values.astype(np.float32, copy=False))

    def take(self, rows: Ints | Sequence[int]) -> "Vectors":
        chosen = np.asarray(rows, np.int64)
        starts = self.offsets[chosen]
        lengths = self.offsets[chosen + 1] - starts
        offsets = offsets_of(lengths)
        entries = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)
        return Vectors(offsets, self.terms[entries], self.values[entries])

    def pack(self) -> list[bytes]:
        """Each row in its stored form: little-endian pairs of int64 term and float32 value."""
        entries = np.empty(len(self.terms), _STORED)
        entries["term"], entries["value"] = self.terms, self.values
        packed = entries.tobytes()
        return [packed[a:b] for a, b in pairwise((self.offsets * _STORED.itemsize).tolist())]

    @staticmethod
    def unpack(rows: Sequence[bytes]) -> "Vectors":
        entries = np.frombuffer(b"".join(rows), _STORED)
        lengths = np.fromiter(map(len, rows), np.int64, len(rows)) // _STORED.itemsize
        return Vectors(offsets_of(lengths), entries["term"].copy(), entries["value"].copy())

    def dump(self) -> bytes:
        """All rows as one stored value: int64s for their number and lengths, then the rows."""
        header = np.concatenate([[len(self)], self.lengths]).astype("<i8")
        return b"".join([header.tobytes(), *self.pack()])

    @staticmethod
    def load(stored: bytes) -> "Vectors":
        lengths = np.frombuffer(stored, "<i8", int.from_bytes(stored[:8], "little"), offset=8)
        joined = Vectors.unpack([stored[8 + lengths.nbytes :]])
        return Vectors(offsets_of(lengths), joined.terms, joined.values)

    @staticmethod
    def concat(parts: Sequence["Vectors"]) -> "Vectors":
        if not parts:
            return Vectors.of([])
        return Vectors(
            offsets_of(np.concatenate([part.lengths for part in parts])),
            np.concatenate([part.terms for part in parts]),
            np.concatenate([part.values for part in parts]),
        )

    @staticmethod
    def of(rows: Iterable[Mapping[int, float]]) -> "Vectors":
        ordered = [sorted(row.items()) for row in rows]
        return Vectors(
            offsets_of([len(row) for row in ordered]),
            np.array([term for row in ordered for term, _ in row], np.int64),
            np.array([value for row in ordered for _, value in row], np.float32),
        )
