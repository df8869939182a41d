"""One server's turn at one destination: take its lease, send what is due, record the outcomes."""

import asyncio
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress

from filter_service.core import FilterService
from filter_service.db.database import in_thread
from filter_service.delivery import channels, outbox, stored
from filter_service.delivery.attempts import Outcome, record_attempts
from filter_service.delivery.enqueue import enqueue
from filter_service.delivery.message import Message, compose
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
        self._holder = secrets.token_hex(8)  # names this session in the lease
        self._deadline = time.monotonic() + SESSION_SECONDS
        self._unrecorded: list[Outcome] = []
        # A connection each: the pool of httpx slows down with the square of its size.
        self._clients: list[Client] = []

    async def run(self) -> None:
        """Work under the lease, renewing it. If cancelled, give the sends under way time to end."""
        if not await self._lease():
            return
        lease = self._settings.delivery_lease_seconds
        work = asyncio.create_task(self._work())
        try:
            while not (await asyncio.wait([work], timeout=lease / 5))[0]:
                # Without a renewal in time, stop before another server may start.
                renewed = False
                with suppress(TimeoutError):
                    renewed = await asyncio.wait_for(self._lease(), lease * 0.6)
                if not renewed:
                    return
            work.result()
        except asyncio.CancelledError:
            self._deadline = 0
            await asyncio.wait([work], timeout=GRACE_SECONDS)
            raise
        finally:
            work.cancel()
            await asyncio.gather(work, return_exceptions=True)
            for client in self._clients:
                await client.aclose()
            await asyncio.to_thread(self._release)

    async def _work(self) -> None:
        while not self.failed and time.monotonic() < self._deadline:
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
        """Send one round, one at a time to a failing destination, and stop if it seems down."""
        if not messages:
            return
        senders = min(1 if messages[0].destination.failures else PARALLEL_WEBHOOKS, len(messages))
        while len(self._clients) < senders:
            self._clients.append(Client(self._settings.allowed_networks))
        waiting, failures, end = iter(messages), 0, time.monotonic() + ROUND_SECONDS

        async def work_through(client: Client) -> None:
            nonlocal failures, end
            for message in waiting:
                error = await channels.send(message, self._settings, client)
                self._unrecorded.append((message, error))
                failures = failures + 1 if error else 0
                if error and (failures >= senders or error.retry_after or error.gone):
                    end, self.failed = 0, True
                if time.monotonic() > min(end, self._deadline):
                    return

        await asyncio.gather(*map(work_through, self._clients[:senders]))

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

    async def _lease(self) -> bool:
        lease = self._number, self._holder, self._settings.delivery_lease_seconds
        return await in_thread(self._database.write, stored.lease, *lease)

    def _release(self) -> None:
        self._record()
        with self._database.write() as connection:
            stored.release(connection, self._number, self._holder)
