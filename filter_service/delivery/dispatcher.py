"""Finds the destinations that have work, and serves each in a task of its own."""

import asyncio
import logging
import time
from contextlib import suppress

from filter_service.core import FilterService
from filter_service.delivery import outbox
from filter_service.delivery.clock import restart_waits
from filter_service.delivery.session import DeliverySession
from filter_service.errors import NotFoundError, UnavailableError

POLL_SECONDS = 0.25
AT_ONCE = 100
"""The most destinations that one process sends to at a time."""
CLOCK_SECONDS = 10
PRUNE_SECONDS = 3600
PRUNE_BATCH = 5000

log = logging.getLogger(__name__)


async def run(service: FilterService) -> None:
    """Deliver until cancelled. Any number of processes may do so on one database."""
    sessions: dict[int, asyncio.Task[None]] = {}
    prune_at = clock_at = 0.0
    try:
        while True:
            try:
                if time.monotonic() > clock_at:
                    await asyncio.to_thread(restart_waits, service)
                    clock_at = time.monotonic() + CLOCK_SECONDS
                sessions = {
                    number: session for number, session in sessions.items() if not session.done()
                }
                ready = await asyncio.to_thread(_ready, service)
                for number in [n for n in ready if n not in sessions]:
                    if len(sessions) >= AT_ONCE:
                        await asyncio.wait(sessions.values(), return_when=asyncio.FIRST_COMPLETED)
                        sessions = {
                            n: session for n, session in sessions.items() if not session.done()
                        }
                    sessions[number] = asyncio.create_task(_session(service, number))
                if time.monotonic() > prune_at:
                    more = await asyncio.to_thread(_prune, service)
                    prune_at = 0 if more else time.monotonic() + PRUNE_SECONDS
            except UnavailableError as error:
                log.warning("delivery waits: %s", error)
                await asyncio.sleep(5)
            await asyncio.sleep(POLL_SECONDS)
    finally:
        for session in sessions.values():
            session.cancel()
        await asyncio.gather(*sessions.values(), return_exceptions=True)


async def send_due(service: FilterService) -> None:
    """Give each destination what is due now, and return. One that fails is not tried again."""
    room, failed = asyncio.Semaphore(AT_ONCE), set()

    async def serve(number: int) -> None:
        async with room:
            with suppress(NotFoundError):
                session = DeliverySession(service, number)
                await session.run()
                if session.failed:
                    failed.add(number)

    await asyncio.to_thread(restart_waits, service)
    while ready := set(await asyncio.to_thread(_ready, service)) - failed:
        await asyncio.gather(*map(serve, ready))


async def _session(service: FilterService, number: int) -> None:
    try:
        await DeliverySession(service, number).run()
    except NotFoundError:
        pass  # removed meanwhile
    except Exception as error:
        trace = not isinstance(error, UnavailableError)
        log.error("cannot serve destination %d: %s", number, error, exc_info=trace)
        if not asyncio.current_task().cancelling():  # type: ignore[union-attr]
            await asyncio.sleep(5)


def _ready(service: FilterService) -> list[int]:
    with service.database.read() as connection:
        return outbox.ready(connection)


def _prune(service: FilterService) -> bool:
    before = time.time() - service.settings.delivery_log_days * 24 * 3600
    with service.database.write() as connection:
        return outbox.prune(connection, before, PRUNE_BATCH) == PRUNE_BATCH
