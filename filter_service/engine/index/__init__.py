"""Exact matching of documents against every profile.

Profiles live in blocks. A block filters its rows by an upper bound (`sieve`, over `postings`),
then scores the survivors exactly (`forward`). A changed profile leaves its block and starts a
small one, and small blocks merge as they grow.
"""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain, count

import numpy as np

from filter_service.engine.index.block import Batch, Block
from filter_service.engine.parallel import ahead, cores
from filter_service.engine.rows import Learned, Matches
from filter_service.engine.vectors import Doubles, Ints, Vectors

BLOCK = 65_536
"""The size of a full block. A row counts 1, and another for each `TERMS` terms."""
TERMS = 128
SHELVES = (12, 128)
"""Profiles share blocks with others of about their number of terms, so that columns are full."""
GROWTH = 8
"""Each small block is over this many times the next, so there are few."""
SHARE = 4_000_000
"""The pairs of document and row that are worth a thread."""

_WAITING = -1


@dataclass(slots=True)
class _Shelf:
    waiting: list[Learned] = field(default_factory=list)
    """Put since the last match, and not yet enough for a full block."""
    size: float = 0
    small: list[int] = field(default_factory=list)
    """The keys of the blocks that may still merge, oldest first."""


class Index:
    """Several threads may match at once, but not while one puts or removes."""

    def __init__(self, build: Callable[[Learned], Block] = Block) -> None:
        self._build = build
        self._blocks: dict[int, Block] = {}
        self._keys = count(1)
        self._shelves = [_Shelf() for _ in range(len(SHELVES) + 1)]
        self._places = np.zeros((0, 2), np.int32)
        """By profile number: its block's key (or 0, or `_WAITING`) and its position there."""
        self._settling = threading.Lock()

    def put(self, learned: Learned) -> None:
        """Replace all that these profiles had."""
        self.remove(learned.profiles)
        self._queue(learned)

    def remove(self, profiles: Ints) -> None:
        """Unknown numbers are ignored."""
        profiles = profiles[profiles < len(self._places)]
        if (self._places[profiles, 0] == _WAITING).any():
            self.settle()
        thinned = []
        for key, _, positions in self._locate(profiles):
            block = self._blocks[key]
            block.remove(positions)
            if 3 * np.count_nonzero(block.live) <= len(block.live):
                thinned.append(self._blocks.pop(key))
        self._places[profiles] = 0
        for block in thinned:
            if block.live.any():
                self._queue(block.learned())

    def settle(self) -> None:
        """Build the blocks that the next match would have to."""
        with self._settling:
            for shelf in self._shelves:
                self._seal(shelf)

    def match(self, documents: Vectors) -> Matches:
        """Every pair that fires, whatever the batch and the order of puts."""
        self.settle()
        blocks = [block for block in self._blocks.values() if block.rows_left]
        work = len(documents) * sum(block.rows_left for block in blocks)
        shares = max(min(cores(), len(documents), work // SHARE), 1)

        def match_share(positions: Ints) -> list[tuple[Ints, Ints, Doubles]]:
            batch = Batch.of(documents.take(positions) if shares > 1 else documents)
            found = (block.match(batch) for block in blocks)
            return [(positions[at], profiles, margins) for at, profiles, margins in found]

        found = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))]
        if work:
            found += chain(*ahead(match_share, np.array_split(np.arange(len(documents)), shares)))
        return Matches.best_of(*map(np.concatenate, zip(*found, strict=True)))

    def scores(self, documents: Vectors, matches: Matches) -> Doubles:
        """Each pair's product with the profile's Rocchio vector, held between 0 and 1."""
        self.settle()
        scores = np.zeros(len(matches.profiles))
        batch = Batch.of(documents)
        known = np.flatnonzero(matches.profiles < len(self._places))
        for key, chosen, positions in self._locate(matches.profiles[known]):
            pairs = known[chosen]
            scores[pairs] = self._blocks[key].scores(batch, matches.documents[pairs], positions)
        return np.clip(scores, 0, 1)

    def _queue(self, learned: Learned) -> None:
        missing = learned.profiles.max(initial=0) + 1 - len(self._places)
        if missing > 0:
            self._places = np.pad(self._places, ((0, missing + len(self._places) // 2), (0, 0)))
        self._places[learned.profiles, 0] = _WAITING
        for number, part, size in _shelve(learned):
            shelf = self._shelves[number]
            if shelf.size + size > BLOCK:
                self._seal(shelf)
            shelf.waiting.append(part)
            shelf.size += size

    def _seal(self, shelf: _Shelf) -> None:
        if not shelf.waiting:
            return
        parts, size = shelf.waiting, shelf.size
        shelf.waiting, shelf.size = [], 0
        shelf.small = [key for key in shelf.small if key in self._blocks]
        while shelf.small and size < BLOCK / 4:
            last = self._blocks[shelf.small[-1]]
            if np.count_nonzero(last.live) > GROWTH * sum(len(part.profiles) for part in parts):
                break
            parts.append(self._blocks.pop(shelf.small.pop()).learned())
            size += _sizes(parts[-1]).sum()
        block = self._build(Learned.concat(parts))
        key = next(self._keys)
        self._blocks[key] = block
        self._places[block.profiles, 0] = key
        self._places[block.profiles, 1] = np.arange(len(block.profiles))
        if size < BLOCK / 4:
            shelf.small.append(key)

    def _locate(self, profiles: Ints) -> Iterator[tuple[int, Ints, Ints]]:
        """For each block with some of these profiles: its key, which they are, and where in it."""
        keys, positions = self._places[profiles].T.astype(np.int64)
        order = np.argsort(keys, kind="stable")
        firsts = np.flatnonzero(np.diff(keys[order], prepend=0))
        for chosen in np.split(order, firsts)[1:]:
            yield int(keys[chosen[0]]), chosen, positions[chosen]


def _sizes(learned: Learned) -> Doubles:
    """What each profile takes of a block."""
    rows = 1 + learned.rows.weights.lengths / TERMS
    return np.maximum(np.bincount(learned.owners, rows, len(learned.profiles)), 1.0)


def _shelve(learned: Learned) -> Iterator[tuple[int, Learned, float]]:
    """Split into parts for one shelf each, of about a quarter of a block at most."""
    owners, sizes = learned.owners, _sizes(learned)
    sequenced_write = np.array_equal(learned.profiles, learned.rows.profiles)
    shelves = np.searchsorted(SHELVES, (sizes - 1) * TERMS)
    for shelf in np.flatnonzero(np.bincount(shelves)).tolist():
        members = np.flatnonzero(shelves == shelf)
        quarters = np.cumsum(sizes[members]) // (BLOCK / 4)
        for positions in np.split(members, np.flatnonzero(np.diff(quarters)) + 1):
            chosen = np.zeros(len(sizes), np.bool_)
            chosen[positions] = True
            rows = learned.rows.take(np.flatnonzero(chosen[owners]))
            same = learned.rocchio is learned.rows.weights and sequenced_write
            rocchio = rows.weights if same else learned.rocchio.take(positions)
            part = Learned(learned.profiles[positions], rocchio, rows)
            yield shelf, part, sizes[positions].sum()
