"""Waiting out the loss of the database or the brokers."""

import asyncio
import logging
import time
from contextlib import suppress

from filter_service.kafka import metrics

log = logging.getLogger(__name__)

LONGEST_PAUSE = 5
REMINDER = 30


class Outage:
    def __init__(self, of: str) -> None:
        self._of = of
        self._began: float | None = None
        self._logged = 0.0

    def note(self, error: Exception) -> float:
        """Log a failure now and then, and return the back-off in seconds."""
        now = time.monotonic()
        if self._began is None or now - self._logged > REMINDER:
            log.warning("%s; waiting for it", error)
            self._logged = now
        self._began = self._began or now
        metrics.OUTAGES.labels(self._of).inc()
        return min(0.25 + (now - self._began) / 4, LONGEST_PAUSE)

    def end(self) -> None:
        if self._began is not None:
            log.info("the %s is back after %.0f s", self._of, time.monotonic() - self._began)
            self._began = None


async def pause(seconds: float, unless: asyncio.Event) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(unless.wait(), seconds)
