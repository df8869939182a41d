"""Tokenizes a batch of texts at compiled speed, by caching what each chunk gave before.

No word crosses the edge of a chunk (`splitting`), so the tokenizer (`words.scan`) reads each
distinct chunk once and kernels do the rest.
"""

import secrets
import threading
from array import array
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from filter_service.engine.analysis.splitting import split
from filter_service.engine.vectors import Ids, Ints, offsets_of, take_rows
from filter_service.engine.vocabulary import Vocabulary
from filter_service.preemption import preemption_point

Reader = Callable[[Sequence[str]], tuple[Ints, Ints]]
"""From chunks to their values: the position of each value's chunk, and the values."""

MOST_CHUNKS = 1 << 19
MOST_VALUES = 1 << 21
"""Past either, the cache starts again after the batch. It keeps about 40 MB at most."""
_STEP = 1024


def one_by_one(read: Callable[[str], Iterable[int]], chunks: Iterable[str]) -> tuple[Ints, Ints]:
    """Makes a `Reader` of a function that reads one chunk."""
    ends, values = array("q", [0]), array("q")
    for chunk in chunks:
        values.extend(read(chunk))
        ends.append(len(values))
    return np.repeat(np.arange(len(ends) - 1), np.diff(ends)), np.asarray(values)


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
        data, offsets = b" ".join([*encoded, b"  "]), offsets_of([len(e) + 1 for e in encoded])
        text_offsets, hashes, spans = split(np.frombuffer(data, np.uint8), offsets, salts)

        known = len(self._chunks)
        ids = self._chunks.add(hashes)
        unread = np.flatnonzero(ids >= known)
        new = np.empty(len(self._chunks) - known, np.int64)
        new[ids[unread] - known] = unread  # any occurrence of a chunk will do
        for first in range(0, len(new), _STEP):
            preemption_point()
            some = new[first : first + _STEP]
            self._append(data, spans[some], salts[np.searchsorted(text_offsets, some, "right") - 1])
        return text_offsets, ids

    def _append(self, data: bytes, spans: Ints, salts: Ints) -> None:
        """Read the chunks that have the next ids, each with the reader that has its salt."""
        found = []
        for reader, salt in self._salts.items():
            if len(own := np.flatnonzero(salts == salt)):
                starts, ends = spans[own].T.tolist()
                at, values = reader([data[a:b].decode() for a, b in zip(starts, ends, strict=True)])
                found.append((own[at], values))
        chunks, values = map(np.concatenate, zip(*found, strict=True))
        sizes = np.bincount(chunks, minlength=len(spans))
        self._offsets.frombytes((len(self._values) + np.cumsum(sizes)).tobytes())
        self._values.frombytes(values[np.argsort(chunks, kind="stable")].tobytes())
