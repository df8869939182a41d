"""The presearcher: an inverted index of the rules that have no query to find documents for them.

As in Lucene's Monitor, a rule is indexed under its anchors: rare keys, of which every match has
one. A posting also carries what else every match has: 16-bit fingerprints of two more keys, and a
box around a number and a place. An anchor's postings are sorted into blocks with a fingerprint and
a box of their own, as in the leaves of an R-tree. So most postings are never read, nor programs.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from filter_service.engine.jit import kernel
from filter_service.engine.rules.anchors import Anchors, Boxes, choose_anchors, fingerprint
from filter_service.engine.rules.entries import Entries
from filter_service.engine.rules.program import ALWAYS, HEADER, REJECT
from filter_service.engine.statistics import CollectionStatistics
from filter_service.engine.vectors import Flags, Ints
from filter_service.engine.vocabulary import TermDictionary, Vocabulary, find_slot, invert

BLOCK = 32
TIERS = (256, 4096, 65_536)
"""The most rules of each segment but the last. A new rule rebuilds the first that has room."""


class Segment(NamedTuple):
    dictionary: TermDictionary
    """From an anchor to its blocks."""
    offsets: Ints
    """Of each block's postings."""
    shared: Ints
    """For each block, the `Anchors.fields` of its postings, and a fingerprint of them all."""
    block_boxes: Boxes
    postings: Ints
    """`start of the program << 32 | fingerprint << 16 | fingerprint`"""
    boxes: Boxes


class Presearcher:
    """Segments that never change, merged as in a log-structured tree."""

    def __init__(self) -> None:
        self._segments = [_empty()] * (len(TIERS) + 1)
        self._starts = [np.empty(0, np.int64)] * (len(TIERS) + 1)
        """Of each segment's programs."""
        self._waiting: list[Ints] = []

    def add(self, starts: Ints) -> None:
        self._waiting.append(starts)

    def segments(self, code: Ints, statistics: CollectionStatistics) -> tuple[Segment, ...]:
        """With the programs that were added since. A merge drops those that were removed."""
        if self._waiting:
            starts, self._waiting = np.concatenate(self._waiting), []
            for tier, most in enumerate((*TIERS, np.inf)):
                starts = np.concatenate([self._starts[tier], starts])
                starts = starts[code[starts] != REJECT]
                self._starts[tier], self._segments[tier] = np.empty(0, np.int64), _empty()
                if len(starts) <= most:
                    break
            df, n = statistics.counters, statistics.documents
            anchors = choose_anchors(code, code.view(HEADER), starts, df, n)
            self._starts[tier], self._segments[tier] = starts, _segment(anchors, starts)
        return tuple(self._segments)


@cache
def _empty() -> Segment:
    none = np.empty(0, np.int64)
    return _segment(Anchors(none, none, none.reshape(0, 2), np.empty((0, 6), np.float32)), none)


def _segment(anchors: Anchors, starts: Ints) -> Segment:
    ids, programs = Vocabulary().add(anchors.keys).astype(np.int64), anchors.postings >> 32
    seconds = anchors.postings >> 16 & 0xFFFF
    pairs = (ids * 65_537 + seconds) % (len(ids) | 1)
    seconds[np.bincount(pairs)[pairs] < BLOCK] = ALWAYS  # too few to fill a block of their own
    groups = np.column_stack([ids, anchors.fields[programs], seconds])
    boxes = anchors.boxes[programs]
    by_group = ids << 32 | (groups[:, 1] ^ groups[:, 2] ^ seconds) & 0xFFFFFFFF
    by_number = np.where(boxes[:, 1] < np.inf, boxes[:, 1], -boxes[:, 0])
    order = np.lexsort([by_number, _cells(boxes), by_group])
    groups, boxes, places = groups[order], boxes[order], np.arange(len(order))
    begins_group = np.diff(groups, axis=0, prepend=-1).any(axis=1)
    firsts = np.flatnonzero((places - np.maximum.accumulate(places * begins_group)) % BLOCK == 0)
    dictionary, _ = invert(anchors.keys[order[firsts]])  # they are in its order already
    return Segment(
        dictionary,
        np.append(firsts, len(order)),
        np.ascontiguousarray(groups[firsts, 1:]),
        np.maximum.reduceat(boxes, firsts),
        (starts[programs] << 32 | anchors.postings & 0xFFFFFFFF)[order],
        boxes,
    )


def _cells(boxes: Boxes) -> Ints:
    """Each box's size class, then the cell of that size in which its north-east corner lies."""
    level = np.ceil(np.log2((boxes[:, 2] + boxes[:, 3]).clip(2**-8, 2**8)))
    row, column = ((boxes[:, side].clip(-180, 180) + 180) // 2**level for side in (3, 5))
    cells: Ints = (level + 8).astype(np.int64) << 40 | row.astype(np.int64) << 20
    cells |= column.astype(np.int64)
    return cells


@kernel
def candidates(segment: Segment, document: Entries, present: Flags, starts: Ints) -> int:
    """Put the programs that the document may match into `starts`, and return their number.

    `present` says which fingerprints the document has.
    """
    (table, anchors, blocks), offsets, shared, block_boxes, postings, boxes = segment
    keys, following = document.keys, document.following
    extent, number, point, count = np.zeros(6, np.float32), ALWAYS, ALWAYS, 0
    for entry in range(1, len(keys) if len(postings) else 0):
        if following[entry]:  # each anchor is read once, at its last occurrence
            continue
        anchor = table[find_slot(table, anchors, keys[entry])]
        for block in range(blocks[anchor], blocks[anchor + 1]):
            if not present[shared[block, 2]]:
                continue
            if shared[block, 0] != number or shared[block, 1] != point:
                number, point = shared[block, 0], shared[block, 1]
                _measure(document, number, point, extent)
            is_bounded = number != ALWAYS or point != ALWAYS
            if is_bounded and not _reaches(block_boxes, block, extent):
                continue
            for at in range(offsets[block], offsets[block + 1]):
                starts[count] = postings[at] >> 32
                has_keys = present[postings[at] & 0xFFFF] & present[postings[at] >> 16 & 0xFFFF]
                count += has_keys & (not is_bounded or _reaches(boxes, at, extent))
    return count


@kernel
def _measure(document: Entries, number: int, point: int, extent: Boxes) -> None:
    """The least that each side of a box must be, to hold any of the values under these keys."""
    keys, values, seconds, table, following, _ = document
    for side in range(0, 6, 2):
        entry = table[find_slot(table, keys, point if side else number)]
        least, most = np.inf, -np.inf
        while entry != 0:
            value = seconds[entry] if side == 4 else values[entry]
            least, most, entry = min(least, value), max(most, value), following[entry]
        extent[side], extent[side + 1] = -most, least  # rounded as the boxes are


@kernel
def _reaches(boxes: Boxes, row: int, extent: Boxes) -> bool:
    reaches = True
    for side in range(6):
        reaches &= boxes[row, side] >= extent[side]
    return reaches


@kernel
def mark(present: Flags, keys: Ints, flag: bool) -> None:
    """Set or clear the fingerprints of these keys."""
    for key in keys:
        present[fingerprint(key)] = flag
