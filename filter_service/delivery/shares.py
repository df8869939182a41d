"""Each owner's share of a server's connections and threads, so that none can delay another."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import TypeVar

from filter_service.preemption import give_way

T = TypeVar("T")

SLOTS = 300
"""A slot is one request under way, with the messages that are ready for it."""
KEPT_FOR_OWNERS = 50
"""So many slots are only for owners who hold none."""
KEPT_FOR_DESTINATIONS = 100
"""And so many are not for a destination's further slots."""
THREADS = 3
MANY = 32
"""An owner who holds more slots than this could keep the event loop from serving pages."""


class Shares:
    """Slots go by a dynamic threshold: an owner gets one while holding fewer than are left over.

    So one owner alone gets half, and busy owners tend to equal parts with one part unused.
    """

    def __init__(self) -> None:
        self._held: Counter[int] = Counter()
        self._free = SLOTS
        self._turns: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._threads = asyncio.Semaphore(THREADS)
        self._starts: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)

    def admit(self, waiting: Iterable[tuple[int, int]]) -> dict[int, int]:
        """Give a slot each to some pairs of destination and owner, and return those.

        The owner who holds the fewest goes first. Otherwise the given order stands.
        """
        held, queue = self._held.copy(), []
        for position, (destination, owner) in enumerate(waiting):
            queue.append((held[owner], position, destination, owner))
            held[owner] += 1
        return {
            destination: owner
            for *_, destination, owner in sorted(queue)
            if self._take(owner, KEPT_FOR_OWNERS if self._held[owner] else 0)
        }

    def take_more(self, owner: int, wanted: int) -> int:
        """Take further slots for a destination that has one, and return how many."""
        return sum(self._take(owner, KEPT_FOR_DESTINATIONS) for _ in range(wanted))

    def give_back(self, owner: int, count: int = 1) -> None:
        self._held[owner] -= count
        self._free += count

    async def in_turn(self, owner: int, work: Callable[[], T]) -> T:
        """Run blocking work. Each owner has one place in the queue for the threads."""
        async with self._turns[owner]:
            await self.pace(owner)
            async with self._threads:
                return await asyncio.to_thread(work)

    async def pace(self, owner: int) -> None:
        """With many slots, start one thing in each round of the loop, and let readers go first."""
        if self._held[owner] > MANY:
            async with self._starts[owner]:
                await asyncio.sleep(0)
                await give_way()

    def _take(self, owner: int, kept: int) -> bool:
        if self._held[owner] >= self._free - kept:
            return False
        self._held[owner] += 1
        self._free -= 1
        return True
