"""Exact matching of documents against every profile: an inverted index of the queries.

Profiles live in blocks. A block prunes its rows by upper bounds (`pruning`, over `impacts`), then
scores the candidates exactly (`forward`); rows with a dense part are all scored (`dense`). As in a
log-structured merge tree, a changed profile is deleted from its block and starts a small one, and
small blocks merge as they grow.
"""

import threading
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, count

import numpy as np

from filter_service.engine.index.block import Block, BlockBuilder
from filter_service.engine.index.forward import ForwardIndex
from filter_service.engine.parallel import ahead, cores
from filter_service.engine.planes import rounded_up
from filter_service.engine.rows import Learned, Matches
from filter_service.engine.vectors import Doubles, Ints, grown

__all__ = ["ForwardIndex", "Index"]

BLOCK = 65_536
"""The size of a full block. A row counts 1, or if that is more, 1 for each `TERMS` terms."""
TERMS = 48
LENGTH_CLASSES = (12, 128)
"""Profiles share blocks with others of about their number of terms, so that columns are full."""
MERGE_FACTOR = 8
"""Each small block is over this many times the next, so there are few."""
SHARE = 4_000_000
"""The pairs of document and row that are worth a thread."""

_BUFFERED = -1


@dataclass(slots=True)
class _LengthClass:
    buffer: BlockBuilder = field(default_factory=BlockBuilder)
    """Put since the last match, and not yet enough for a full block."""
    size: float = 0
    small: list[int] = field(default_factory=list)
    """The keys of the blocks that may still merge, oldest first."""


class Index:
    """Several threads may match at once, but not while one puts or removes."""

    def __init__(self) -> None:
        self._blocks: dict[int, Block] = {}
        self._keys = count(1)
        self._classes = defaultdict[tuple[int, bool], _LengthClass](_LengthClass)
        """By length, and by whether rows have their Rocchio vectors' terms, to keep those once."""
        self._locations = np.zeros((0, 2), np.int32)
        """By profile number: its block's key (or 0, or `_BUFFERED`) and its position there."""
        self._flushing = threading.Lock()

    def put(self, learned: Learned) -> None:
        """Replace all that these profiles had."""
        self.remove(learned.profiles)
        self._buffer(learned)

    def remove(self, profiles: Ints) -> None:
        """Unknown numbers are ignored."""
        profiles = profiles[profiles < len(self._locations)]
        if (self._locations[profiles, 0] == _BUFFERED).any():
            self.flush()
        mostly_deleted = []
        for key, _, positions in self._locate(profiles):
            block = self._blocks[key]
            block.remove(positions)
            if 3 * np.count_nonzero(block.live) <= len(block.live):
                mostly_deleted.append(self._blocks.pop(key))
        self._locations[profiles] = 0
        for block in mostly_deleted:
            if not block.live.any():
                continue
            if _sizes(rest := block.learned()).sum() < BLOCK / 16:
                self._buffer(rest)
            else:  # apart from newer profiles, since a rollout is likely to remove these next
                self._add(BlockBuilder().add(rest).build())

    def flush(self) -> None:
        """Build the blocks that the next match would have to."""
        with self._flushing:
            for group in self._classes.values():
                self._build_block(group)

    def match(self, documents: ForwardIndex) -> Matches:
        """Every pair that fires, whatever the batch and the order of puts."""
        self.flush()
        blocks = [block for block in self._blocks.values() if block.live_rows]
        work = len(documents) * sum(block.live_rows for block in blocks)
        shares = max(min(cores(), len(documents), work // SHARE), 1)

        def match_share(number: int) -> list[tuple[Ints, Ints, Doubles]]:
            first, end = (len(documents) * each // shares for each in (number, number + 1))
            share = documents.between(first, end)
            found = (block.match(share) for block in blocks)
            return [(first + at, profiles, margins) for at, profiles, margins in found]

        found = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))]
        if work:
            found += chain(*ahead(match_share, range(shares)))
        return Matches.best_of(*map(np.concatenate, zip(*found, strict=True)))

    def scores(self, documents: ForwardIndex, matches: Matches) -> Doubles:
        """Each pair's product with the profile's Rocchio vector, held between 0 and 1.

        It has the eight digits that the weights bear out, which also take less room in an alert.
        """
        self.flush()
        scores = np.zeros(len(matches.profiles))
        known = np.flatnonzero(matches.profiles < len(self._locations))
        for key, chosen, positions in self._locate(matches.profiles[known]):
            pairs = known[chosen]
            scores[pairs] = self._blocks[key].scores(documents, matches.documents[pairs], positions)
        return rounded_up(np.clip(scores, 0, 1), 5)

    def learned(self, profiles: Ints, size: int) -> Iterator[Learned]:
        """These profiles as they were put, at most `size` at a time."""
        self.flush()
        for key, _, positions in self._locate(profiles):
            for part in np.split(np.sort(positions), range(size, len(positions), size)):
                yield self._blocks[key].learned(part)

    def _buffer(self, learned: Learned) -> None:
        self._locations = grown(self._locations, learned.profiles.max(initial=0) + 1)
        self._locations[learned.profiles, 0] = _BUFFERED
        sizes = _sizes(learned)
        lengths = np.bincount(learned.owners, learned.rows.weights.lengths, len(sizes))
        classes = np.searchsorted(LENGTH_CLASSES, lengths)
        same_terms = np.array_equal(learned.rocchio.terms, learned.rows.weights.terms)
        for number in np.flatnonzero(np.bincount(classes)).tolist():
            group, members = self._classes[number, same_terms], np.flatnonzero(classes == number)
            quarters = np.cumsum(sizes[members]) // (BLOCK / 4)  # small parts fill a block well
            for positions in np.split(members, np.flatnonzero(np.diff(quarters)) + 1):
                size = sizes[positions].sum()
                if group.size + size > BLOCK:
                    self._build_block(group)
                group.buffer.add(learned.take(positions))
                group.size += size

    def _build_block(self, group: _LengthClass) -> None:
        """From the buffer, merged with the small blocks that are not much larger."""
        if not group.buffer.profiles:
            return
        builder, size = group.buffer, group.size
        group.buffer, group.size = BlockBuilder(), 0
        group.small = [key for key in group.small if key in self._blocks]
        while group.small and size < BLOCK / 2:
            live = np.count_nonzero(self._blocks[group.small[-1]].live)
            if live > MERGE_FACTOR * builder.profiles:
                break
            builder.add(merged := self._blocks.pop(group.small.pop()).learned())
            size += _sizes(merged).sum()
        key = self._add(builder.build())
        if size < BLOCK / 2:
            group.small.append(key)

    def _add(self, block: Block) -> int:
        key = next(self._keys)
        self._blocks[key] = block
        self._locations[block.profiles, 0] = key
        self._locations[block.profiles, 1] = np.arange(len(block.profiles))
        return key

    def _locate(self, profiles: Ints) -> Iterator[tuple[int, Ints, Ints]]:
        """For each block with some of these profiles: its key, which they are, and where in it."""
        keys, positions = self._locations.take(profiles, axis=0).T.astype(np.int64)
        small = keys.astype(np.min_scalar_type(keys.max(initial=0)))  # NumPy then sorts by radix
        order = np.argsort(small, kind="stable")
        firsts = np.flatnonzero(np.diff(keys[order], prepend=0))
        for chosen in np.split(order, firsts)[1:]:
            yield int(keys[chosen[0]]), chosen, positions[chosen]


def _sizes(learned: Learned) -> Doubles:
    """What each profile takes of a block."""
    rows = np.maximum(learned.rows.weights.lengths / TERMS, 1)
    return np.maximum(np.bincount(learned.owners, rows, len(learned.profiles)), 1.0)
