"""MinHash sketches of three-word shingles, and a lookup among those of recent documents."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from filter_service.engine.jit import kernel
from filter_service.engine.vectors import Ints, offsets_of

WINDOW = 1 << 16
"""A document is compared with this many before it."""
BINS = 16
ALIKE = 0.5
"""The share of bins that must agree, which estimates the shingles' Jaccard similarity."""
CANDIDATES = 2

_SLOTS = 1 << 21
_MIX = np.uint64(0x9E3779B97F4A7C15)
_LETTERS = np.array(
    [byte if byte > 127 else (byte | 32) * chr(byte).isalnum() for byte in range(256)], np.uint64
)
"""By byte, what it adds to a word's hash: 0 between words, and the same for either case."""
_FACTORS = np.where((_LETTERS > 0) & (_LETTERS < 0xE0), 257, 0).astype(np.uint64)
"""By byte, what the hash so far is multiplied by. At 0, a word ends before it."""

Bytes = NDArray[np.uint8]
Hashes = NDArray[np.uint32]
Shingles = NDArray[np.uint64]


def sketch(texts: Sequence[str]) -> list[bytes]:
    encoded = [text.encode() for text in texts]
    offsets = offsets_of([len(text) for text in encoded])
    sketches = _minhash(np.frombuffer(b"".join(encoded), np.uint8), offsets)
    return [row.tobytes() for row in sketches.astype("<u4", copy=False)]


def containment(one: str, other: str) -> float:
    """The share of the shorter text's distinct shingles that the longer one has."""
    a, b = (_shingles(np.frombuffer(text.encode(), np.uint8)) for text in (one, other))
    in_a, in_b, in_either = map(_count_distinct, (a, b, np.concatenate([a, b])))
    return (in_a + in_b - in_either) / max(min(in_a, in_b), 1)


def _count_distinct(shingles: Shingles) -> int:
    shingles.sort()
    return len(shingles) - int(np.count_nonzero(shingles[1:] == shingles[:-1]))


class MinHashIndex:
    """Its answers depend on the last WINDOW sketches alone, so a restart changes none."""

    def __init__(self) -> None:
        self.last = 0
        """The seq of the latest document."""
        self._ring = np.zeros((WINDOW, BINS), np.uint32)
        self._latest = np.zeros(_SLOTS, np.int64)

    def add(self, seqs: Sequence[int], sketches: Sequence[bytes | None]) -> Ints:
        """For each in turn, the seqs of the most alike earlier documents, padded with 0.

        The seqs are consecutive. An erased document has no sketch.
        """
        packed = b"".join([each or bytes(4 * BINS) for each in sketches])
        self.last = seqs[-1]
        rows = np.frombuffer(packed, "<u4").reshape(-1, BINS).astype(np.uint32)
        return _add(self._ring, self._latest, np.array(seqs, np.int64), rows)

    def remove(self, seqs: Sequence[int]) -> None:
        """Indexes the others again, since each of these hides earlier ones with the same keys."""
        self._ring[np.array(seqs, np.int64) % WINDOW] = 0
        self._latest[:] = 0
        window = np.arange(max(self.last - WINDOW, 0), self.last) + 1
        _add(self._ring, self._latest, window, self._ring[window % WINDOW])


@kernel
def _shingles(text: Bytes) -> Shingles:
    """For each word, a hash of it and the two before it.

    A word is a run of ASCII letters and digits, or one character of three bytes or more, which
    suits the scripts that use no spaces. Two-byte characters count as letters.
    """
    words = np.empty(len(text) + 1, np.uint64)
    word = count = np.uint64(0)
    for byte in text:
        factor = _FACTORS[byte]  # no branch, since no word's end could be predicted
        words[count] = word
        count += np.uint64((factor == 0) & (word != 0))
        word = word * factor + _LETTERS[byte]
    words[count] = word
    words = words[: count + np.uint64(word != 0)]
    previous = earlier = np.uint64(0)
    for at in range(len(words)):
        shingle = ((earlier * _MIX + previous) * _MIX + words[at]) * _MIX
        earlier, previous = previous, words[at]
        words[at] = (shingle ^ (shingle >> np.uint64(29))) * _MIX
    return words


@kernel
def _minhash(text: Bytes, offsets: Ints) -> Hashes:
    """One permutation: a shingle's hash picks its bin. An empty bin holds 0."""
    sketches = np.zeros((len(offsets) - 1, BINS), np.uint32)
    for row in range(len(sketches)):
        for shingle in _shingles(text[offsets[row] : offsets[row + 1]]):
            place = shingle >> np.uint64(60)
            rank = np.uint32(shingle >> np.uint64(28)) | np.uint32(1)
            sketches[row, place] = max(sketches[row, place], rank)
    return sketches


@kernel
def _add(ring: Hashes, latest: Ints, seqs: Ints, sketches: Hashes) -> Ints:
    """Each bin is a key to the latest document that had it; so is the whole sketch."""
    # Apart, since these reads miss the processor's cache, and overlap if no branch waits for them.
    earlier = np.zeros((len(seqs), BINS + 1), np.int64)
    for row in range(len(seqs)):
        whole = np.uint64(0)
        for key in range(BINS + 1):
            value = np.uint64(sketches[row, key]) if key < BINS else whole
            whole += value
            if value:
                slot = np.int64((value * _MIX) >> np.uint64(32)) & (_SLOTS - 1)
                earlier[row, key], latest[slot] = latest[slot], seqs[row]
    found = np.zeros((len(seqs), CANDIDATES), np.int64)
    likeness = np.zeros(CANDIDATES)
    for row, seq in enumerate(seqs):
        own = sketches[row]
        likeness[:] = 0
        for key in range(BINS + 1):
            other = earlier[row, key]
            if other <= max(seq - WINDOW, 0) or other == seq or other in found[row]:
                continue
            agree = used = 0
            for place in range(BINS):
                theirs = ring[other % WINDOW, place]
                agree += own[place] == theirs and theirs != 0
                used += own[place] != 0 or theirs != 0
            worst = likeness.argmin()
            if agree >= ALIKE * used and agree / used > likeness[worst]:
                likeness[worst], found[row, worst] = agree / used, other
        for place in range(BINS):  # copying the row whole would take seconds to compile
            ring[seq % WINDOW, place] = own[place]
    return found
