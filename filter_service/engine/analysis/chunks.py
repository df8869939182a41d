"""Reads a batch of texts at compiled speed by remembering what each chunk has meant before.

A chunk is the text between two spaces, less the punctuation around it. No word crosses a chunk's
edge, so Python reads each distinct chunk once and a kernel does the rest.
"""

import secrets
import threading
from array import array
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from filter_service.engine.jit import kernel
from filter_service.engine.vectors import Ints, offsets_of

Reader = Callable[[str], Iterable[int]]
Bytes = NDArray[np.uint8]

MOST_CHUNKS = 1 << 18
MOST_VALUES = 1 << 21
"""Past either, the cache starts again after the batch. It keeps about 30 MB at most."""

_OPENING, _CLOSING = 1, 2
_EDGES = np.zeros(256, np.uint8)
_EDGES[list(b'([<"')] |= _OPENING
_EDGES[list(b')]>",.;:!?')] |= _CLOSING


class ChunkCache:
    """Safe to call from several threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._clear()

    def _clear(self) -> None:
        self._salts: dict[Reader, int] = {}
        self._table = np.zeros((1 << 12, 2), np.int64)  # a chunk's hash, and its number from 1
        self._ends = array("q", [0])  # chunk n means _values[_ends[n - 1] : _ends[n]]
        self._values = array("q")

    def read(self, texts: Sequence[str], readers: Sequence[Reader]) -> tuple[Ints, Ints]:
        """What each text's reader makes of its chunks, in order: offsets by text, and values."""
        encoded = [text.encode(errors="replace") for text in texts]
        offsets = offsets_of(list(map(len, encoded)))
        data = b" ".join([*encoded, b""])
        offsets += np.arange(len(offsets))
        with self._lock:
            try:
                chunks, chunk_offsets = self._number(data, offsets, readers)
            except BaseException:
                self._clear()  # the table may name chunks that were never read
                raise
            ends, values = (
                np.frombuffer(self._ends, np.int64),
                np.frombuffer(self._values, np.int64),
            )
            result = _expand(chunks, chunk_offsets, ends, values)
            del ends, values  # an array cannot grow while NumPy looks at it
            if len(self._ends) > MOST_CHUNKS or len(self._values) > MOST_VALUES:
                self._clear()
            return result

    def _number(self, data: bytes, offsets: Ints, readers: Sequence[Reader]) -> tuple[Ints, Ints]:
        # Random salts keep readers apart, and keep anyone from writing two chunks that collide.
        for reader in set(readers).difference(self._salts):
            self._salts[reader] = secrets.randbits(63)
        salts = np.array([self._salts[reader] for reader in readers], np.int64)
        self._table, chunks, chunk_offsets, new = _look_up(
            np.frombuffer(data, np.uint8), offsets, salts, _EDGES, self._table, len(self._ends)
        )
        values, ends = self._values, self._ends
        for text, start, end in zip(*new.T.tolist(), strict=True):
            values.extend(readers[text](data[start:end].decode()))
            ends.append(len(values))
        return chunks, chunk_offsets


@kernel
def _look_up(
    data: Bytes, offsets: Ints, salts: Ints, edges: Bytes, table: Ints, number: int
) -> tuple[Ints, Ints, Ints, Ints]:
    """The table, each chunk's number, their offsets by text, and the places of the new chunks."""
    chunks = np.empty(len(data) // 2, np.int64)
    chunk_offsets = np.zeros(len(offsets), np.int64)
    new = np.empty((len(chunks), 3), np.int64)
    count = news = 0
    for text in range(len(salts)):
        position = offsets[text]
        while position < offsets[text + 1]:
            start = position
            while data[position] > 32:  # each text ends with a space
                position += 1
            end = position
            position += 1
            while start < end and edges[data[end - 1]] & _CLOSING:
                end -= 1
            while start < end and edges[data[start]] & _OPENING:
                start += 1
            if start == end:
                continue
            key = _hash(data, start, end, salts[text])
            slot = _slot(table, key)
            chunks[count] = table[slot, 1]
            if chunks[count] == 0:
                table[slot, 0] = key
                table[slot, 1] = chunks[count] = number + news
                new[news, 0], new[news, 1], new[news, 2] = text, start, end
                news += 1
                if 2 * (number + news) > len(table):
                    table = _doubled(table)
            count += 1
        chunk_offsets[text + 1] = count
    return table, chunks[:count], chunk_offsets, new[:news]


@kernel
def _hash(data: Bytes, start: int, end: int, salt: int) -> int:
    key = salt
    for position in range(start, end):
        key = (key ^ data[position]) * 0x2545F4914F6CDD1D
        key ^= (key >> 32) & 0xFFFFFFFF
    return key


@kernel
def _slot(table: Ints, key: int) -> int:
    mask = len(table) - 1
    slot = key & mask
    while table[slot, 1] != 0 and table[slot, 0] != key:
        slot = (slot + 1) & mask
    return slot


@kernel
def _doubled(table: Ints) -> Ints:
    larger = np.zeros((2 * len(table), 2), np.int64)
    for old in range(len(table)):
        if table[old, 1] != 0:
            slot = _slot(larger, table[old, 0])
            larger[slot, 0], larger[slot, 1] = table[old, 0], table[old, 1]
    return larger


@kernel
def _expand(chunks: Ints, chunk_offsets: Ints, ends: Ints, values: Ints) -> tuple[Ints, Ints]:
    total = 0
    for chunk in chunks:
        total += ends[chunk] - ends[chunk - 1]
    expanded = np.empty(total, np.int64)
    offsets = np.zeros(len(chunk_offsets), np.int64)
    count = 0
    for text in range(len(offsets) - 1):
        for chunk in chunks[chunk_offsets[text] : chunk_offsets[text + 1]]:
            for entry in range(ends[chunk - 1], ends[chunk]):
                expanded[count] = values[entry]
                count += 1
        offsets[text + 1] = count
    return offsets, expanded
