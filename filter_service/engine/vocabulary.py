"""The engine's hash table, from 64-bit terms to small ids, and the term dictionary built on it."""

from typing import NamedTuple

import numpy as np

from filter_service.engine.jit import kernel
from filter_service.engine.vectors import Ids, Ints, offsets_of


class Vocabulary:
    """Numbers terms from 1 as they come, so that kernels can index arrays by term.

    Id 0 stands for every term that is absent.
    """

    def __init__(self) -> None:
        self.table = np.zeros(256, np.uint32)
        self._terms = np.zeros(len(self.table) // 3, np.int64)  # a third full, probes stay short
        self._size = 1

    def __len__(self) -> int:
        return self._size

    @property
    def terms(self) -> Ints:
        """By id."""
        return self._terms[: self._size]

    def add(self, terms: Ints) -> Ids:
        """Each term's id, which is a new one for a new term."""
        self.table, self._terms, self._size, ids = _add(self.table, self._terms, self._size, terms)
        return ids


class TermDictionary(NamedTuple):
    """The postings of the term with id t are those from `starts[t]` to `starts[t + 1]`."""

    table: Ids
    terms: Ints
    starts: Ids


def invert(terms: Ints) -> tuple[TermDictionary, Ints]:
    """Group postings by their terms: the dictionary, and the order in which to store them."""
    vocabulary = Vocabulary()
    ids = vocabulary.add(terms)
    starts = offsets_of(np.bincount(ids, minlength=1)).astype(np.uint32)
    dictionary = TermDictionary(vocabulary.table, vocabulary.terms, starts)
    return dictionary, np.argsort(ids, kind="stable")


@kernel
def find_slot(table: Ids, terms: Ints, term: int) -> np.uint64:
    """Where the term's id is, or would go: Fibonacci hashing with linear probing.

    The table holds indexes into `terms`, and 0 in an empty slot. Its size is a power of two.
    """
    mask = np.uint64(len(table) - 1)
    slot = (np.uint64(term) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) & mask
    while table[slot] and terms[table[slot]] != term:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def look_up(table: Ids, terms: Ints, wanted: Ints) -> Ids:
    ids = np.empty(len(wanted), np.uint32)
    for entry in range(len(wanted)):
        ids[entry] = table[find_slot(table, terms, wanted[entry])]
    return ids


@kernel
def _add(table: Ids, terms: Ints, size: int, added: Ints) -> tuple[Ids, Ints, int, Ids]:
    ids, entry = np.empty(len(added), np.uint32), 0
    while True:
        while entry < len(added) and size < len(terms):
            slot = find_slot(table, terms, added[entry])
            if not table[slot]:
                table[slot], terms[size] = size, added[entry]
                size += 1
            ids[entry] = table[slot]
            entry += 1
        if entry == len(added):
            return table, terms, size, ids
        table, terms = np.zeros(2 * len(table), np.uint32), np.concatenate((terms, terms))
        for known in range(1, size):
            table[find_slot(table, terms, terms[known])] = known
