"""Finds the destinations that have work, and holds their leases while sessions serve them."""

import asyncio
import logging
import secrets
import time
from collections.abc import Callable
from typing import Self

from sqlalchemy import Connection

from filter_service.core import FilterService
from filter_service.db.database import in_thread
from filter_service.delivery import invitations, outbox, stored
from filter_service.delivery.clock import restart_waits
from filter_service.delivery.session import DeliverySession
from filter_service.delivery.shares import Shares
from filter_service.errors import UnavailableError

POLL_SECONDS = 0.25
GRACE_SECONDS = 3
CLOCK_SECONDS = 10
PRUNE_SECONDS = 3600
PRUNE_BATCH = 5000

log = logging.getLogger(__name__)


async def run(service: FilterService) -> None:
    """Deliver until cancelled. Any number of processes may do so on one database."""
    prune_at = clock_at = 0.0
    async with Dispatcher(service) as dispatcher:
        while True:
            for session in dispatcher.finished():
                if error := session.task.exception():
                    trace = None if isinstance(error, UnavailableError) else error
                    log.error(
                        "cannot serve destination %d: %s", session.number, error, exc_info=trace
                    )
            try:
                if time.monotonic() > clock_at:
                    await asyncio.to_thread(restart_waits, service)
                    clock_at = time.monotonic() + CLOCK_SECONDS
                await dispatcher.poll()
                if time.monotonic() > prune_at and await asyncio.to_thread(_prune, service):
                    prune_at = time.monotonic() + PRUNE_SECONDS
            except UnavailableError as error:
                log.warning("delivery waits: %s", error)
                await asyncio.sleep(5)
            await asyncio.sleep(POLL_SECONDS)


async def send_due(service: FilterService, *, only: int | None = None) -> None:
    """Give each destination what is due now, and return. One that fails is not tried again."""
    failed: set[int] = set()

    def wanted(number: int) -> bool:
        return number not in failed and only in (None, number)

    await asyncio.to_thread(restart_waits, service)
    async with Dispatcher(service) as dispatcher:
        while tasks := await dispatcher.poll(wanted):
            await asyncio.wait(tasks, timeout=POLL_SECONDS)
            for session in dispatcher.finished():
                session.task.result()
                if session.failed:
                    failed.add(session.number)


class Dispatcher:
    def __init__(self, service: FilterService) -> None:
        self._service, self._database = service, service.database
        self._holder = secrets.token_hex(8)  # names this dispatcher in its leases
        self._shares = Shares()
        self._sessions: dict[int, DeliverySession] = {}

    async def __aenter__(self) -> Self:
        self._renewals = asyncio.create_task(self._renew_leases())
        return self

    async def __aexit__(self, *_: object) -> None:
        """Give the sends under way time to end, so that they are not repeated."""
        for session in self._sessions.values():
            session.stop(GRACE_SECONDS)
        try:
            await asyncio.gather(*self._tasks(), return_exceptions=True)
        finally:
            self._renewals.cancel()

    async def poll(
        self, wanted: Callable[[int], bool] = lambda _: True
    ) -> list[asyncio.Task[None]]:
        """Stop the sessions of removed destinations, start new ones, and return all tasks."""

        def look(connection: Connection) -> tuple[set[int], list[tuple[int, int]]]:
            return stored.removed(connection, list(self._sessions)), outbox.ready(connection)

        removed, ready = await in_thread(self._database.read, look)
        for number in removed:
            self._sessions[number].stop()
        waiting = (each for each in ready if each[0] not in self._sessions and wanted(each[0]))
        if admitted := self._shares.admit(waiting):
            await self._start(admitted)
        return self._tasks()

    def finished(self) -> list[DeliverySession]:
        """Remove and return the sessions that have ended."""
        ended = [number for number, session in self._sessions.items() if session.task.done()]
        return [self._sessions.pop(number) for number in ended]

    async def _start(self, admitted: dict[int, int]) -> None:
        leased: set[int] = set()
        try:
            terms = self._holder, self._service.settings.delivery_lease_seconds
            leased = await in_thread(self._database.write, stored.lease, list(admitted), *terms)
        finally:
            for number, owner in admitted.items():
                if number in leased:
                    self._sessions[number] = DeliverySession(
                        self._service, self._shares, number, owner, self._holder
                    )
                else:
                    self._shares.give_back(owner)

    async def _renew_leases(self) -> None:
        """Without a renewal in time, stop sending before another server may start."""
        while True:
            seconds = self._service.settings.delivery_lease_seconds
            await asyncio.sleep(seconds / 5)
            if not (sessions := dict(self._sessions)):
                continue
            try:
                async with asyncio.timeout(seconds * 0.6):
                    renewed = await in_thread(
                        self._database.write, stored.renew, list(sessions), self._holder, seconds
                    )
            except Exception as error:
                log.warning("cannot renew the leases on destinations: %r", error)
                renewed = set()
            for number in sessions.keys() - renewed:
                sessions[number].stop()

    def _tasks(self) -> list[asyncio.Task[None]]:
        return [session.task for session in self._sessions.values()]


def _prune(service: FilterService) -> bool:
    """Delete a batch of old records, and return whether that was all."""
    before = time.time() - service.settings.delivery_log_days * 24 * 3600
    with service.database.write() as connection:
        invitations.prune(connection)
        return outbox.prune(connection, before, PRUNE_BATCH) < PRUNE_BATCH
