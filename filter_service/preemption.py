"""Cooperative preemption. A server can pause long work, or end it, where that work says so.

Python's threads have no priorities and cannot be stopped, so one user's long question would slow
every other request for as long as it ran.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

scheduler: ContextVar[Callable[[], None]] = ContextVar("scheduler", default=lambda: None)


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
