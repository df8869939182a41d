"""Exact matching of documents against every profile.

Profiles live in blocks. A block filters its rows by an upper bound in one byte a weight
(`postings`), then scores the survivors exactly (`forward`). A changed profile leaves its block
and starts a small one, and small blocks merge as they grow.
"""

from collections.abc import Iterator
from itertools import count

import numpy as np

from filter_service.engine.index.block import Batch, Block
from filter_service.engine.rows import Learned, Matches
from filter_service.engine.vectors import Doubles, Ints, Vectors

BLOCK = 4096
"""Rows in a full block."""
SHELVES = (12, 128)
"""Profiles share blocks with others of about their number of terms, so that columns are full."""


class Index:
    """Several threads may match at once, but not while one puts or removes."""

    def __init__(self) -> None:
        self._blocks: dict[int, Block] = {}
        self._keys = count(1)
        self._small: list[list[int]] = [[] for _ in range(len(SHELVES) + 1)]
        """For each shelf, the keys of the blocks that may still merge, oldest first."""
        self._places = np.zeros((0, 2), np.int64)
        """By profile number: its block's key, or 0, and its position there."""

    def put(self, learned: Learned) -> None:
        """Replace all that these profiles had."""
        self.remove(learned.profiles)
        for shelf, part in _shelve(learned):
            small = self._small[shelf]
            small[:] = [key for key in small if key in self._blocks]
            parts, size = [part], len(part.profiles)
            # Each small block is over twice the next, so they are few and seldom rebuilt.
            while small and size < BLOCK // 4:
                last = self._blocks[small[-1]]
                if np.count_nonzero(last.live) > 2 * size:
                    break
                parts.append(self._blocks.pop(small.pop()).learned())
                size += len(parts[-1].profiles)
            if len(parts) > 1:
                part = Learned.concat(parts)
            key = self._add(Block(part))
            if size < BLOCK // 4:
                small.append(key)

    def remove(self, profiles: Ints) -> None:
        """Unknown numbers are ignored."""
        profiles = profiles[profiles < len(self._places)]
        thinned = []
        for key, _, positions in self._locate(profiles):
            block = self._blocks[key]
            block.remove(positions)
            if 4 * np.count_nonzero(block.live) <= len(block.live):
                thinned.append(self._blocks.pop(key))
        self._places[profiles] = 0
        for block in thinned:
            if block.live.any():
                self._places[block.profiles[block.live]] = 0
                self.put(block.learned())

    def match(self, documents: Vectors) -> Matches:
        """Every pair that fires, whatever the batch and the order of puts."""
        found = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))]
        if len(documents):
            batch = Batch.of(documents)
            found += [block.match(batch) for block in self._blocks.values() if block.rows_left]
        return Matches.best_of(*map(np.concatenate, zip(*found, strict=True)))

    def scores(self, documents: Vectors, matches: Matches) -> Doubles:
        """Each pair's product with the profile's Rocchio vector; 0 for an unknown profile."""
        scores = np.zeros(len(matches.profiles))
        batch = Batch.of(documents)
        known = np.flatnonzero(matches.profiles < len(self._places))
        for key, chosen, positions in self._locate(matches.profiles[known]):
            pairs = known[chosen]
            scores[pairs] = self._blocks[key].scores(batch, matches.documents[pairs], positions)
        return scores

    def _add(self, block: Block) -> int:
        key = next(self._keys)
        self._blocks[key] = block
        missing = block.profiles.max() + 1 - len(self._places)
        if missing > 0:
            self._places = np.pad(self._places, ((0, missing + len(self._places) // 2), (0, 0)))
        self._places[block.profiles, 0] = key
        self._places[block.profiles, 1] = np.arange(len(block.profiles))
        return key

    def _locate(self, profiles: Ints) -> Iterator[tuple[int, Ints, Ints]]:
        """For each block with some of these profiles: its key, which they are, and where in it."""
        keys, positions = self._places[profiles].T
        order = np.argsort(keys, kind="stable")
        firsts = np.flatnonzero(np.diff(keys[order], prepend=0))
        for chosen in np.split(order, firsts)[1:]:
            yield int(keys[chosen[0]]), chosen, positions[chosen]


def _shelve(learned: Learned) -> Iterator[tuple[int, Learned]]:
    """Split into even parts of at most a block, each for one shelf."""
    rows, owners, total = learned.rows, learned.owners, len(learned.profiles)
    shelves = np.searchsorted(SHELVES, np.bincount(owners, rows.weights.lengths, total))
    for shelf in np.unique(shelves).tolist():
        members = np.flatnonzero(shelves == shelf)
        size = max(len(members), int(np.sum(shelves[owners] == shelf)))
        for positions in np.array_split(members, min(-(-size // BLOCK), len(members))):
            chosen = np.zeros(total, np.bool_)
            chosen[positions] = True
            own = rows.take(np.flatnonzero(chosen[owners]))
            yield shelf, Learned(learned.profiles[positions], learned.rocchio.take(positions), own)
