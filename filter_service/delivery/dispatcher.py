"""Finds the destinations that have work, and serves each in a task of its own."""

import asyncio
import logging
import time
from contextlib import suppress

from filter_service.core import FilterService
from filter_service.db.database import in_thread
from filter_service.delivery import outbox
from filter_service.delivery.clock import restart_waits
from filter_service.delivery.session import DeliverySession
from filter_service.errors import NotFoundError, UnavailableError

POLL_SECONDS = 0.25
MAX_SESSIONS = 100
CLOCK_SECONDS = 10
PRUNE_SECONDS = 3600
PRUNE_BATCH = 5000

log = logging.getLogger(__name__)


async def run(service: FilterService) -> None:
    """Deliver until cancelled. Any number of processes may do so on one database."""
    sessions: dict[int, asyncio.Task[None]] = {}

    async def serve(number: int) -> None:
        try:
            await DeliverySession(service, number).run()
        except NotFoundError:
            pass  # removed meanwhile
        except Exception as error:
            trace = not isinstance(error, UnavailableError)
            log.error("cannot serve destination %d: %s", number, error, exc_info=trace)
            if not sessions[number].cancelling():
                await asyncio.sleep(5)
        finally:
            del sessions[number]

    database, prune_at, clock_at = service.database, 0.0, 0.0
    try:
        while True:
            try:
                if time.monotonic() > clock_at:
                    await asyncio.to_thread(restart_waits, service)
                    clock_at = time.monotonic() + CLOCK_SECONDS
                busy = set(sessions)
                for number in await in_thread(database.read, outbox.ready):
                    if number in busy:
                        continue
                    if len(sessions) >= MAX_SESSIONS:
                        await asyncio.wait(sessions.values(), return_when=asyncio.FIRST_COMPLETED)
                    sessions[number] = asyncio.create_task(serve(number))
                if time.monotonic() > prune_at:
                    before = time.time() - service.settings.delivery_log_days * 24 * 3600
                    pruned = await in_thread(database.write, outbox.prune, before, PRUNE_BATCH)
                    prune_at = 0 if pruned == PRUNE_BATCH else time.monotonic() + PRUNE_SECONDS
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
    slots, failed = asyncio.Semaphore(MAX_SESSIONS), set()

    async def serve(number: int) -> None:
        async with slots:
            with suppress(NotFoundError):
                session = DeliverySession(service, number)
                await session.run()
                if session.failed:
                    failed.add(number)

    await asyncio.to_thread(restart_waits, service)
    while ready := set(await in_thread(service.database.read, outbox.ready)) - failed:
        await asyncio.gather(*map(serve, ready))
