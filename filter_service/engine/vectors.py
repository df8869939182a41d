"""Vectors, a batch at a time: sparse over 64-bit term hashes, with an optional dense part."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from filter_service.engine.jit import kernel

Ints = NDArray[np.int64]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Flags = NDArray[np.bool_]
Ids = NDArray[np.uint32]
"""Kernels index with unsigned numbers where they can, which spares Numba's test for a negative."""

_STORED = np.dtype([("term", "<i8"), ("value", "<f4")])


def offsets_of(lengths: Ints | Sequence[int]) -> Ints:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def split_bytes(joined: bytes, offsets: Ints) -> list[bytes]:
    return [joined[start:end] for start, end in pairwise(offsets.tolist())]


def among_last(owners: Ints, limit: int) -> Flags:
    """For ascending owners, whether each entry is among its owner's last `limit`."""
    return np.asarray(np.searchsorted(owners, owners, "right") - np.arange(len(owners)) <= limit)


def stable_order(keys: Ints) -> Ints:
    """As a stable `np.argsort`, for keys of 0 or more.

    NumPy sorts values several times as fast, so each key takes its position along if both fit.
    """
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        return np.argsort(keys, kind="stable")
    packed = keys << bits | np.arange(len(keys))
    packed.sort()
    return packed & ((1 << bits) - 1)


def grown(array: NDArray[Any], size: int) -> NDArray[Any]:
    """With at least `size` rows, the new ones zero. It grows by half, so copying is amortized."""
    if size <= len(array):
        return array
    larger = np.zeros((max(size, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


@dataclass(frozen=True, slots=True)
class Vectors:
    """Compressed sparse rows. Within a row the terms ascend; values are counts or weights."""

    offsets: Ints
    terms: Ints
    values: Floats
    dense: Floats | None = None
    """Each row's embedding or LSI coordinates, under the models that have them."""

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
        return Vectors(self.offsets, self.terms, values.astype(np.float32, copy=False), self.dense)

    def with_dense(self, dense: Floats | None) -> "Vectors":
        return Vectors(self.offsets, self.terms, self.values, dense)

    def dense_or_zeros(self, dimensions: int) -> Floats:
        return np.zeros((len(self), dimensions), np.float32) if self.dense is None else self.dense

    def take(self, rows: Ints | Sequence[int]) -> "Vectors":
        chosen = np.asarray(rows, np.int64)
        dense = None if self.dense is None else self.dense[chosen]
        offsets, terms = take_rows(self.offsets, self.terms, chosen)
        return Vectors(offsets, terms, take_rows(self.offsets, self.values, chosen)[1], dense)

    def pack(self) -> list[bytes]:
        """Each row in its stored form: little-endian pairs of int64 term and float32 value.

        A dense part follows as float32s, then their number in three bytes: an odd length.
        """
        entries = np.empty(len(self.terms), _STORED)
        entries["term"], entries["value"] = self.terms, self.values
        rows = split_bytes(entries.tobytes(), self.offsets * _STORED.itemsize)
        if self.dense is None:
            return rows
        dense, width = self.dense.astype("<f4"), self.dense.shape[1].to_bytes(3, "little")
        return [row + part.tobytes() + width for row, part in zip(rows, dense, strict=True)]

    @staticmethod
    def unpack(rows: Sequence[bytes]) -> "Vectors":
        sizes = np.fromiter(map(len, rows), np.int64, len(rows))
        if (sizes & 1).any():
            width = int.from_bytes(rows[int((sizes & 1).argmax())][-3:], "little")
            end = -3 - 4 * width
            parts = b"".join(row[end:-3] if len(row) & 1 else bytes(4 * width) for row in rows)
            sparse = Vectors.unpack([row[:end] if len(row) & 1 else row for row in rows])
            return sparse.with_dense(np.frombuffer(parts, "<f4").reshape(len(rows), width).copy())
        entries = np.frombuffer(b"".join(rows), _STORED)
        offsets = offsets_of(sizes // _STORED.itemsize)
        return Vectors(offsets, entries["term"].copy(), entries["value"].copy())

    def dump(self) -> bytes:
        """All rows as one stored value: int64s for their number and sizes, then the rows."""
        rows = self.pack()
        return b"".join([np.array([len(rows), *map(len, rows)], "<i8").tobytes(), *rows])

    @staticmethod
    def load(stored: bytes) -> "Vectors":
        sizes = np.frombuffer(stored, "<i8", int.from_bytes(stored[:8], "little"), offset=8)
        bounds = (8 + sizes.nbytes + offsets_of(sizes)).tolist()
        return Vectors.unpack([stored[a:b] for a, b in pairwise(bounds)])

    @staticmethod
    def concat(parts: Sequence["Vectors"]) -> "Vectors":
        if not parts:
            return Vectors.of([])
        width = max((part.dense.shape[1] for part in parts if part.dense is not None), default=0)
        return Vectors(
            offsets_of(np.concatenate([part.lengths for part in parts])),
            np.concatenate([part.terms for part in parts]),
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.dense_or_zeros(width) for part in parts]) if width else None,
        )

    @staticmethod
    def of(rows: Iterable[Mapping[int, float]]) -> "Vectors":
        ordered = [sorted(row.items()) for row in rows]
        return Vectors(
            offsets_of([len(row) for row in ordered]),
            np.array([term for row in ordered for term, _ in row], np.int64),
            np.array([value for row in ordered for _, value in row], np.float32),
        )


@kernel
def row_sums(offsets: Ints, values: Floats) -> Doubles:
    sums = np.zeros(len(offsets) - 1)
    for row in range(len(sums)):
        total = 0.0
        for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            total += values[entry]
        sums[row] = total
    return sums


@kernel
def take_rows(offsets: Ints, values: NDArray[Any], rows: Ints | Ids) -> tuple[Ints, NDArray[Any]]:
    """The offsets and values of some rows of a ragged array."""
    new_offsets = np.zeros(len(rows) + 1, np.int64)
    for at, row in enumerate(rows):
        assert 0 <= row < len(offsets) - 1
        new_offsets[at + 1] = new_offsets[at] + offsets[row + 1] - offsets[row]
    taken = np.empty(new_offsets[-1], values.dtype)
    for at, row in enumerate(rows):
        source, target = np.uint64(offsets[row]), np.uint64(new_offsets[at])
        for step in range(np.uint64(new_offsets[at + 1] - new_offsets[at])):
            taken[target + step] = values[source + step]
    return new_offsets, taken
