"""Cooperative preemption. A server can pause long work, or end it, where that work says so.

Python's threads have no priorities and cannot be stopped, so one user's long question would slow
every other request for as long as it ran.
"""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

scheduler: ContextVar[Callable[[], None]] = ContextVar("scheduler", default=lambda: None)
loop_scheduler: ContextVar[Callable[[], Awaitable[None]] | None] = ContextVar("loop", default=None)


def preemption_point() -> None:
    """Call this every few milliseconds. It may wait or raise."""
    scheduler.get()()


@contextmanager
def without_preemption() -> Iterator[None]:
    """For work that holds a lock which others need."""
    before = scheduler.set(lambda: None)
    try:
        yield
    finally:
        scheduler.reset(before)


async def until_cancelled(work: Callable[[], None]) -> None:
    """As `asyncio.to_thread`, but cancelling also ends the work, at its next preemption point."""
    cancelled = threading.Event()

    def check() -> None:
        if cancelled.is_set():
            raise asyncio.CancelledError

    def run() -> None:
        scheduler.set(check)
        work()

    try:
        await asyncio.to_thread(run)
    finally:
        cancelled.set()


async def give_way() -> None:
    """The same for background work on the event loop. It may wait, but never raises."""
    if wait := loop_scheduler.get():
        await wait()
