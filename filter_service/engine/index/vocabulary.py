"""Small consecutive ids for term hashes, so that kernels can index arrays by term."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from filter_service.engine.jit import kernel
from filter_service.engine.vectors import Ints

Ids = NDArray[np.uint32]
"""Unsigned, which spares every array access Numba's test for a negative index."""


@dataclass(frozen=True, slots=True)
class Vocabulary:
    terms: Ints
    """By id. Id 0 is no term's: it stands for all that are absent."""
    table: Ids
    """Ids, by open addressing with linear probes."""

    def __len__(self) -> int:
        return len(self.terms)

    def ids(self, terms: Ints) -> Ids:
        return _look_up(self.table, self.terms, terms)

    @staticmethod
    def of(terms: Ints) -> tuple["Vocabulary", Ids]:
        """The distinct terms, and the id of each given one."""
        distinct, table, ids = _number(terms)
        return Vocabulary(distinct, table), ids


@kernel
def _slot(table: Ids, known: Ints, term: int) -> np.uint64:
    """Where the term's id is, or would go."""
    mask = np.uint64(len(table) - 1)
    slot = (np.uint64(term) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) & mask
    while table[slot] and known[table[slot]] != term:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _look_up(table: Ids, known: Ints, terms: Ints) -> Ids:
    ids = np.empty(len(terms), np.uint32)
    for entry in range(len(terms)):
        ids[entry] = table[_slot(table, known, terms[entry])]
    return ids


@kernel
def _number(terms: Ints) -> tuple[Ints, Ids, Ids]:
    ids = np.empty(len(terms), np.uint32)
    known = np.empty(len(terms) + 1, np.int64)
    known[0] = 0
    count, entry, size = 1, 0, 128
    while True:
        size *= 2
        table = np.zeros(size, np.uint32)
        for old in range(1, count):
            table[_slot(table, known, known[old])] = old
        while entry < len(terms) and 3 * count < size:
            slot = _slot(table, known, terms[entry])
            if not table[slot]:
                table[slot], known[count] = count, terms[entry]
                count += 1
            ids[entry] = table[slot]
            entry += 1
        if entry == len(terms):
            return known[:count].copy(), table, ids
