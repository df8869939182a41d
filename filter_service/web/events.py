"""Server-sent events. One task follows the alert log and fans alerts out to the streams.

Alert ids are consecutive in commit order, so a stream needs only a cursor. Whenever it cannot be
sure that its buffer has every alert (it is new, it read too slowly, or a burst went by), it
reads on from its cursor in the database.
"""

import asyncio
import logging
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import orjson
from anyio import CapacityLimiter, to_thread
from prometheus_client import Gauge

from filter_service.accounts import Accounts
from filter_service.core import FilterService
from filter_service.errors import StoreError
from filter_service.model import Alert
from filter_service.model.account import Caller

PAGE = 500
"""The most alerts that a stream holds in memory."""
BURST = 5000
"""Past this many alerts from other processes, each stream fetches just its own."""
POLL_SECONDS = 0.25
PING_SECONDS = 15
_EVENT = b"id: %d\ndata: %b\n\n"

STREAMS = Gauge("filter_service_http_streams", "Open event streams")

log = logging.getLogger(__name__)


@dataclass(eq=False, slots=True)
class _Stream:
    caller: Caller
    profile_id: str | None
    buffer: list[Alert] = field(default_factory=list)
    behind: bool = True
    ended: bool = False
    wake: asyncio.Event = field(default_factory=asyncio.Event)

    def push(self, alert: Alert) -> None:
        if self.behind or self.profile_id not in (None, alert.profile_id):
            return
        self.buffer.append(alert)
        self.wake.set()
        if len(self.buffer) > PAGE:
            self.fall_behind()

    def fall_behind(self) -> None:
        self.behind = True
        self.buffer = []
        self.wake.set()

    def end(self) -> None:
        self.ended = True
        self.wake.set()


class Events:
    def __init__(self, service: FilterService, accounts: Accounts) -> None:
        self._service = service
        self._accounts = accounts
        self._alerts = partial(service.alerts, imported=False)
        self._streams: defaultdict[str, set[_Stream]] = defaultdict(set)
        self._head = service.last_alert_id()
        # What this process committed, which saves reading it back. A dropped list is just a gap.
        self._committed: deque[list[Alert]] = deque(maxlen=64)
        self._wake = asyncio.Event()
        # Threads of their own, so that neither requests nor replays hold up live alerts.
        self._replays = CapacityLimiter(4)
        self._look_up = partial(to_thread.run_sync, limiter=CapacityLimiter(1))
        self.closed = False

    def count(self, user: str) -> int:
        return len(self._streams[user])

    def close(self) -> None:
        """End every stream, so that shutdown need not wait for them. Clients resume later."""
        self.closed = True
        for stream in self._all():
            stream.end()

    async def follow(
        self, caller: Caller, profile_id: str | None, after: int
    ) -> AsyncIterator[bytes]:
        """Server-sent events for the caller's alerts with ids above `after`."""
        stream = _Stream(caller, profile_id, ended=self.closed)
        self._streams[caller.name].add(stream)
        STREAMS.inc()
        try:
            while not stream.ended:
                stream.wake.clear()
                if stream.behind:
                    # From here on alerts are pushed to the buffer, and all earlier ones are stored.
                    stream.behind = False
                    page = self._alerts(profile_id, owner=caller.name, after=after, limit=PAGE)
                    alerts = await to_thread.run_sync(list, page, limiter=self._replays)
                    if len(alerts) == PAGE:
                        stream.fall_behind()
                else:
                    alerts = [alert for alert in stream.buffer if alert.id > after]
                    stream.buffer = []
                if alerts and not stream.ended:
                    after = alerts[-1].id
                    yield b"".join(_EVENT % (alert.id, orjson.dumps(alert)) for alert in alerts)
                if not await _wait(stream.wake, PING_SECONDS):
                    yield b": ping\n\n"
        except StoreError as error:
            log.warning("a stream ended early: %s", error)
        finally:
            self._streams[caller.name].discard(stream)
            STREAMS.dec()

    async def run(self) -> None:
        loop = asyncio.get_running_loop()

        def committed(alerts: list[Alert]) -> None:
            if alerts and not self.closed:
                self._committed.append(alerts)
                loop.call_soon_threadsafe(self._wake.set)

        self._service.on_alerts(committed)
        polled, revocations = 0.0, 0
        while True:
            await _wait(self._wake, POLL_SECONDS)
            self._wake.clear()
            due = time.monotonic() - polled >= POLL_SECONDS and any(self._streams.values())
            batches = [self._committed.popleft() for _ in range(len(self._committed))]
            try:
                last = await self._look_up(self._service.last_alert_id) if due else 0
                if due or revocations != self._accounts.revocations:
                    polled, revocations = time.monotonic(), self._accounts.revocations
                    await self._end_revoked()
                for alerts in batches:
                    await self._catch_up(alerts[0].id - 1)
                    self._fan_out(alerts)
                await self._catch_up(last)
            except StoreError as error:
                log.warning("cannot follow alerts: %s", error)
                await asyncio.sleep(1)

    def _fan_out(self, alerts: list[Alert]) -> None:
        streams, head = self._streams, self._head
        for alert in alerts:
            if alert.id > head:
                for stream in streams.get(alert.owner, ()):
                    stream.push(alert)
        self._head = max(head, alerts[-1].id)

    async def _catch_up(self, last: int) -> None:
        """Fan out what other processes committed, up to the alert `last`."""
        if last <= self._head:
            return
        if last - self._head > BURST or not any(self._streams.values()):
            for stream in self._all():
                stream.fall_behind()
        else:
            missed = self._alerts(owner=None, after=self._head, before=last + 1)
            if alerts := await self._look_up(list, missed):
                self._fan_out(alerts)
        self._head = last

    async def _end_revoked(self) -> None:
        streams = self._all()
        in_use = {stream.caller.credential for stream in streams}
        valid = await self._look_up(self._accounts.still_valid, in_use)
        for stream in streams:
            if stream.caller.credential not in valid:
                stream.end()

    def _all(self) -> list[_Stream]:
        return [stream for streams in self._streams.values() for stream in streams]


async def _wait(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
