"""One server's turn at one destination: take its lease, send what is due, record the outcomes."""

import asyncio
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress

from filter_service.core import FilterService
from filter_service.delivery import channels, outbox, stored
from filter_service.delivery.attempts import Outcome, record_attempts
from filter_service.delivery.compose import compose
from filter_service.delivery.enqueue import enqueue
from filter_service.delivery.message import Message
from filter_service.errors import UnavailableError
from filter_service.outgoing import Client

PARALLEL_WEBHOOKS = 16
ROUND_SIZE = 250
ROUND_SECONDS = 1
"""Outcomes are committed a round at a time, so a kill repeats at most one round."""
SESSION_SECONDS = 30
GRACE_SECONDS = 3


class DeliverySession:
    def __init__(self, service: FilterService, number: int) -> None:
        self._database, self._settings = service.database, service.settings
        self.failed = False
        self._number = number
        self._holder = secrets.token_hex(8)
        self._leave_at = time.monotonic() + SESSION_SECONDS
        self._unrecorded: list[Outcome] = []
        # A connection each: the pool of httpx slows down with the square of its size.
        self._clients: list[Client] = []

    async def run(self) -> None:
        if not await asyncio.to_thread(self._lease):
            return
        lease = self._settings.delivery_lease_seconds
        work = asyncio.create_task(self._work())
        try:
            while not (await asyncio.wait([work], timeout=lease / 5))[0]:
                # Without a renewal in time, stop before another server may start.
                renewal = asyncio.wait_for(asyncio.to_thread(self._lease), lease * 0.6)
                with suppress(TimeoutError):
                    if await renewal:
                        continue
                return
            work.result()
        except asyncio.CancelledError:
            self._leave_at = 0
            await asyncio.wait([work], timeout=GRACE_SECONDS)
            raise
        finally:
            work.cancel()
            await asyncio.gather(work, return_exceptions=True)
            for client in self._clients:
                await client.aclose()
            await asyncio.to_thread(self._leave)

    async def _work(self) -> None:
        while not self.failed and time.monotonic() < self._leave_at:
            messages = await asyncio.to_thread(self._next_round)
            if messages is None:
                return
            await self._send(messages)
            while self._unrecorded:
                try:
                    await asyncio.to_thread(self._record)
                except UnavailableError:  # to forget what was sent would be to send it again
                    await asyncio.sleep(1)

    async def _send(self, messages: Sequence[Message]) -> None:
        """A destination that is failing gets a single try. Any other is left once it seems down."""
        if not messages:
            return
        width = 1 if messages[0].destination.failures else min(PARALLEL_WEBHOOKS, len(messages))
        while len(self._clients) < width:
            self._clients.append(Client(self._settings.allowed_networks))
        waiting, failures, end = iter(messages), 0, time.monotonic() + ROUND_SECONDS

        async def work_through(client: Client) -> None:
            nonlocal failures, end
            for message in waiting:
                error = await channels.send(message, self._settings, client)
                self._unrecorded.append((message, error))
                failures = failures + 1 if error else 0
                if error and (failures >= width or error.retry_after or error.gone):
                    end, self.failed = 0, True
                if time.monotonic() > min(end, self._leave_at):
                    return

        await asyncio.gather(*map(work_through, self._clients[:width]))

    def _next_round(self) -> list[Message] | None:
        with self._database.read() as connection:
            if not outbox.is_ready(connection, self._number):
                return None
        enqueue(self._database, self._settings, self._number)
        with self._database.read() as connection:
            destination = stored.get(connection, self._number)
            # For people one at a time: each message depends on the stories of those before it.
            size = 1 if destination.definition.for_people else ROUND_SIZE
            due = outbox.due(connection, self._number, size)
            messages, empty = compose(connection, self._settings, destination, due)
        if empty:
            with self._database.write() as connection:
                outbox.cancel(connection, empty)
        return messages if due else None

    def _record(self) -> None:
        outcomes, self._unrecorded = self._unrecorded, []
        try:
            if outcomes:
                record_attempts(self._database, self._settings, self._number, outcomes)
        except UnavailableError:
            self._unrecorded = outcomes
            raise

    def _lease(self) -> bool:
        lease = self._settings.delivery_lease_seconds
        with self._database.write() as connection:
            return stored.lease(connection, self._number, self._holder, lease)

    def _leave(self) -> None:
        self._record()
        with self._database.write() as connection:
            stored.release(connection, self._number, self._holder)
