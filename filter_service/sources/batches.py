"""Batches that are large when records come fast, and never wait for more when they come slowly."""

import threading
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

Item = TypeVar("Item")

BATCH_RECORDS = 1000
BATCH_CHARACTERS = 16 * 2**20


def full_batches(sized: Iterable[tuple[Item, int]]) -> Iterator[list[Item]]:
    """Batch items, each given with its size, from a source that never blocks, such as a file."""
    batch: list[Item] = []
    characters = 0
    for item, length in sized:
        batch.append(item)
        characters += length
        if _is_full(len(batch), characters):
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def available_batches(sized: Iterable[tuple[Item, int]]) -> Iterator[list[Item]]:
    """Batch items from a pipe. A thread reads ahead, and each batch is whatever has arrived."""
    buffer: _Buffer[Item] = _Buffer()
    threading.Thread(target=buffer.fill, args=(sized,), daemon=True).start()
    while batch := buffer.take():
        yield batch


def _is_full(records: int, characters: int) -> bool:
    return records >= BATCH_RECORDS or characters >= BATCH_CHARACTERS


class _Buffer(Generic[Item]):
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._items: list[Item] = []
        self._characters = 0
        self._ended = False
        self._failure: BaseException | None = None

    def fill(self, sized: Iterable[tuple[Item, int]]) -> None:
        try:
            for item, length in sized:
                with self._changed:
                    while _is_full(len(self._items), self._characters):
                        self._changed.wait()
                    self._items.append(item)
                    self._characters += length
                    if len(self._items) == 1:
                        self._changed.notify()
        except BaseException as failure:
            self._failure = failure
        with self._changed:
            self._ended = True
            self._changed.notify()

    def take(self) -> list[Item]:
        """Wait for items and return them all. The list is empty only at the end of the input."""
        with self._changed:
            self._changed.wait_for(lambda: self._items or self._ended)
            batch, self._items, self._characters = self._items, [], 0
            self._changed.notify()
        if not batch and self._failure:
            raise self._failure
        return batch
