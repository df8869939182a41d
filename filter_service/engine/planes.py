"""Byte planes: records of one size, stored a byte position at a time, as in Blosc's shuffle."""

import numpy as np
from numpy.typing import NDArray

from filter_service.engine.jit import kernel
from filter_service.engine.vectors import Doubles, Flags, Ints

Bytes = NDArray[np.uint8]


def rounded_up(values: Doubles, size: int) -> Doubles:
    """So that only the first `size` bytes of each vary. The values are 0 or more, or nan."""
    dropped = (1 << 8 * (8 - size)) - 1
    return ((values.view(np.int64) + dropped) & ~dropped).view(np.float64)


@kernel
def varying_planes(words: NDArray[np.uint64], groups: Ints, skipped: int) -> tuple[Flags, Bytes]:
    """By group, the byte positions in which its records differ, and a plane for each of those.

    `words` has a row for each record, and `groups` a row of record numbers for each group. The
    first `skipped` words of a record are left out.
    """
    (count, size), width = groups.shape, words.shape[1]
    differences = np.zeros((count, width), np.uint64)
    for group in range(count):
        first = groups[group, 0]
        for word in range(skipped, width):
            differing = np.uint64(0)
            for slot in range(size):
                differing |= words[np.uint64(groups[group, slot]), word] ^ words[first, word]
            differences[group, word] = differing
    varying, data = differences.view(np.uint8) != 0, words.view(np.uint8)
    planes, plane = np.empty((np.count_nonzero(varying), size), np.uint8), 0
    for group in range(count):
        for byte in range(8 * width):
            if varying[group, byte]:
                for slot in range(size):
                    planes[plane, slot] = data[np.uint64(groups[group, slot]), byte]
                plane += 1
    return varying, planes
