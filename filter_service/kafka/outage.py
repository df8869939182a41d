"""Waiting out the loss of the database or the brokers."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filter_service.kafka import metrics
from filter_service.kafka.clients import TIMEOUT

log = logging.getLogger(__name__)

LONGEST_PAUSE = 5
REMINDER = 30
"""Seconds between two warnings of one outage."""


class Outage:
    def __init__(self, of: str) -> None:
        self._of = of
        self._began: float | None = None
        self._logged = self._noted = 0.0

    def note(self, error: Exception) -> float:
        """Log a failure now and then, and return the back-off in seconds."""
        now = self._noted = time.monotonic()
        if self._began is None or now - self._logged > REMINDER:
            log.warning("%s; waiting for it", error)
            self._logged = now
        self._began = self._began or now
        metrics.OUTAGES.labels(self._of).inc()
        return min(0.25 + (now - self._began) / 4, LONGEST_PAUSE)

    def end(self) -> None:
        if self._began is not None:
            log.info("the %s is back after %.0f s", self._of, self._noted - self._began)
            self._began = None


@contextmanager
def waiting_for_kafka(to: str, patience: float = TIMEOUT) -> Iterator[None]:
    """Warn while a wait lasts. The client retries in silence, and goes on once it can."""
    loop = asyncio.get_running_loop()
    began, warned = loop.time(), False
    timer: asyncio.TimerHandle

    def warn() -> None:
        nonlocal timer, warned
        timer, warned = loop.call_later(REMINDER, warn), True
        metrics.OUTAGES.labels("broker").inc()
        log.warning(
            "Kafka has failed to %s for %.0f s. A broker may be down, leaving fewer replicas "
            "than min.insync.replicas; waiting for it",
            to,
            loop.time() - began,
        )

    timer = loop.call_later(patience, warn)
    try:
        yield
    finally:
        timer.cancel()
    if warned:
        log.info("Kafka is back, and took %.0f s to %s", loop.time() - began, to)


async def pause(seconds: float, unless: asyncio.Event) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(unless.wait(), seconds)
