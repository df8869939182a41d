"""Tokenizes a batch of texts at compiled speed, by caching what each chunk gave before.

A chunk is the text between two spaces, less the punctuation around it. It runs on over a line break
after a hyphen. No word crosses a chunk's edge, so the tokenizer (`words.scan`) reads each distinct
chunk once and kernels do the rest.
"""

import secrets
import threading
from array import array
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from filter_service.engine.jit import kernel
from filter_service.engine.vectors import Ids, Ints, offsets_of, take_rows
from filter_service.engine.vocabulary import Vocabulary
from filter_service.preemption import preemption_point

Reader = Callable[[str], Iterable[int]]
Bytes = NDArray[np.uint8]

MOST_CHUNKS = 1 << 18
MOST_VALUES = 1 << 21
"""Past either, the cache starts again after the batch. It keeps about 30 MB at most."""
_STEP = 256

_OPENING, _CLOSING, _HYPHEN = 1, 2, 4
_EDGES = np.zeros(256, np.uint8)
_EDGES[list(b'([<"')] |= _OPENING
_EDGES[list(b')]>",.;:!?')] |= _CLOSING
_EDGES[[each.encode()[-1] for each in "-\u2010\u00ad"]] |= _HYPHEN  # a chunk too long does no harm


class ChunkCache:
    """Safe to call from several threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._clear()

    def _clear(self) -> None:
        self._salts: dict[Reader, int] = {}
        self._chunks = Vocabulary()
        self._offsets, self._values = array("q", [0, 0]), array("q")  # ragged, by a chunk's id

    def read(self, texts: Sequence[str], readers: Sequence[Reader]) -> tuple[Ints, Ints]:
        """What each text's reader makes of its chunks, in order: offsets by text, and values."""
        if not self._lock.acquire(blocking=False):  # another user's long text holds up nobody
            return ChunkCache().read(texts, readers)
        try:
            text_offsets, ids = self._chunk_ids(texts, readers)
            offsets, values = take_rows(np.asarray(self._offsets), np.asarray(self._values), ids)
            if len(self._chunks) > MOST_CHUNKS or len(self._values) > MOST_VALUES:
                self._clear()
        except BaseException:
            self._clear()  # the vocabulary may have chunks that were never read
            raise
        finally:
            self._lock.release()
        return offsets[text_offsets], values

    def _chunk_ids(self, texts: Sequence[str], readers: Sequence[Reader]) -> tuple[Ints, Ids]:
        # Random salts keep readers apart, and keep anyone from writing two chunks that collide.
        for reader in set(readers).difference(self._salts):
            self._salts[reader] = secrets.randbits(63)
        salts = np.array([self._salts[reader] for reader in readers], np.int64)
        encoded = [text.encode(errors="replace") for text in texts]
        data, byte_offsets = b" ".join([*encoded, b""]), offsets_of([len(e) + 1 for e in encoded])
        text_offsets, hashes, spans = _split(np.frombuffer(data, np.uint8), byte_offsets, salts)

        known = len(self._chunks)
        ids = self._chunks.add(hashes)
        unread = np.flatnonzero(ids >= known)
        new = np.empty(len(self._chunks) - known, np.int64)
        new[ids[unread] - known] = unread  # any occurrence of a chunk will do
        owners = np.searchsorted(text_offsets, new, side="right") - 1
        new_spans = np.column_stack([owners, spans[new]])
        for first in range(0, len(new), _STEP):
            preemption_point()
            for text, start, end in zip(*new_spans[first : first + _STEP].T.tolist(), strict=True):
                self._values.extend(readers[text](data[start:end].decode()))
                self._offsets.append(len(self._values))
        return text_offsets, ids


@kernel
def _split(data: Bytes, offsets: Ints, salts: Ints) -> tuple[Ints, Ints, Ints]:
    """The chunks' offsets by text, and each chunk's hash and its start and end in `data`."""
    text_offsets = np.zeros(len(offsets), np.int64)
    hashes, spans = np.empty(len(data) // 2, np.int64), np.empty((len(data) // 2, 2), np.int64)
    count = 0
    for text in range(len(salts)):
        position = offsets[text]
        while position < offsets[text + 1]:
            start = position
            while data[position] > 32:  # each text ends with a space
                while data[position] > 32:
                    position += 1
                if _EDGES[data[position - 1]] & _HYPHEN:
                    position = _next_line(data, position, offsets[text + 1] - 1)
            end = position
            position += 1
            while start < end and _EDGES[data[end - 1]] & _CLOSING:
                end -= 1
            while start < end and _EDGES[data[start]] & _OPENING:
                start += 1
            if start < end:
                hashes[count] = _hash(data, start, end, salts[text])
                spans[count, 0], spans[count, 1] = start, end
                count += 1
        text_offsets[text + 1] = count
    return text_offsets, hashes[:count], spans[:count]


@kernel
def _next_line(data: Bytes, position: int, last: int) -> int:
    """The end of the white space at a position, if it has a line break. Else the position."""
    end, broken = position, False
    while end < last and data[end] <= 32:
        broken |= data[end] == 10
        end += 1
    return end if broken else position


@kernel
def _hash(data: Bytes, start: int, end: int, salt: int) -> int:
    key = salt
    for position in range(np.uint64(start), np.uint64(end)):
        key = (key ^ data[position]) * 0x2545F4914F6CDD1D
        key ^= (key >> 32) & 0xFFFFFFFF
    return key
