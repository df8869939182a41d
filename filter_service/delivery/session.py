"""Serves one leased destination in rounds: prepare what is due, send it, record the outcomes."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress

from filter_service.core import FilterService
from filter_service.delivery import channels, outbox, stored
from filter_service.delivery.attempts import Outcome, record_attempts
from filter_service.delivery.channels import Prepared
from filter_service.delivery.enqueue import enqueue
from filter_service.delivery.message import compose, largest_metadata
from filter_service.delivery.shares import Shares
from filter_service.errors import NotFoundError, UnavailableError
from filter_service.outgoing import Client

PARALLEL_WEBHOOKS = 16
ROUND_SIZE = 250
ROUND_SECONDS = 1
"""Outcomes are committed a round at a time, so a kill repeats at most one round."""
SLOT_BYTES = 128_000
WEBHOOK_BYTES = 2000
"""About what a prepared webhook takes in memory, besides its profile's metadata."""
SESSION_SECONDS = 10
"""Then the slots go to destinations that have waited."""


class DeliverySession:
    """Starts at once, with one of its owner's slots. After an error, the lease is left to lapse."""

    def __init__(
        self, service: FilterService, shares: Shares, number: int, owner: int, holder: str
    ) -> None:
        self._database, self._settings, self._shares = service.database, service.settings, shares
        self.number, self._owner, self._holder = number, owner, holder
        self.failed = False
        """Whether the destination seems down."""
        self._stopped = False
        self._further_slots = 0
        # One connection each: httpcore's pool slows down with the square of its size.
        self._clients: list[Client] = []
        self._senders: list[asyncio.Task[None]] = []
        self.task = asyncio.create_task(self._run())

    def stop(self, grace: float = 0) -> None:
        """Send nothing more, and break off what is still under way after `grace` seconds."""
        self._stopped = True
        for sender in self._senders:
            asyncio.get_running_loop().call_later(grace, sender.cancel)

    async def _run(self) -> None:
        end = time.monotonic() + SESSION_SECONDS
        try:
            with suppress(NotFoundError):  # the destination was removed meanwhile
                while await self._round() and not self.failed and time.monotonic() < end:
                    pass
                await self._shares.in_turn(self._owner, self._release)
        finally:
            self._shares.give_back(self._owner, 1 + self._further_slots)
            for client in self._clients:
                await client.aclose()

    async def _round(self) -> bool:
        """Return whether there was anything to do."""
        self._ask_for_slots(PARALLEL_WEBHOOKS)
        found = await self._shares.in_turn(self._owner, self._prepare)
        if found is None:
            return False
        messages, parallel = found
        self._ask_for_slots(min(parallel, len(messages)))
        if outcomes := await self._send(messages):
            await self._record(outcomes)
        return True

    def _ask_for_slots(self, wanted: int) -> None:
        self._shares.give_back(self._owner, self._further_slots)
        self._further_slots = self._shares.take_more(self._owner, wanted - 1)

    def _prepare(self) -> tuple[list[Prepared], int] | None:
        """Return the messages that are due and how many may go at once, or else enqueue some."""
        with self._database.read() as connection:
            if self._stopped or not outbox.is_ready(connection, self.number):
                return None
            destination = stored.get(connection, self.number)
            # For people one at a time: each message depends on the stories of those before it.
            most = 1 if destination.definition.for_people else ROUND_SIZE
            room = (1 + self._further_slots) * SLOT_BYTES
            due = outbox.due(connection, self.number, min(most, room // WEBHOOK_BYTES))
            if len(due) > 1:
                del due[room // (WEBHOOK_BYTES + largest_metadata(connection, due)) :]
            messages, empty = compose(connection, self._settings, destination, due)
        if not due:
            enqueue(self._database, self._settings, destination)
        if empty:
            with self._database.write() as connection:
                outbox.cancel(connection, empty)
        prepared = [channels.prepare(message, self._settings) for message in messages]
        return prepared, 1 if destination.failures else PARALLEL_WEBHOOKS

    async def _send(self, messages: Sequence[Prepared]) -> list[Outcome]:
        """Send with one request for each slot, until the time is up or the destination is down."""
        outcomes: list[Outcome] = []
        if not messages:
            return outcomes
        slots = 1 + self._further_slots
        while len(self._clients) < slots:
            self._clients.append(Client(self._settings.allowed_networks))
        while len(self._clients) > slots:
            await self._clients.pop().aclose()
        waiting, failures, end = iter(messages), 0, time.monotonic() + ROUND_SECONDS

        async def work_through(client: Client) -> None:
            nonlocal failures
            for message in waiting:
                await self._shares.pace(self._owner)
                if self._stopped or self.failed:
                    return
                error = await channels.send(message, client)
                outcomes.append((message, error))
                failures = failures + 1 if error else 0
                if error and (failures >= slots or error.retry_after or error.gone):
                    self.failed = True
                if time.monotonic() > end:
                    return

        self._senders = [asyncio.create_task(work_through(client)) for client in self._clients]
        await asyncio.wait(self._senders)
        return outcomes

    async def _record(self, outcomes: Sequence[Outcome]) -> None:
        """Wait out an outage, since to forget what was sent would be to send it again."""
        while True:
            try:
                return await self._shares.in_turn(
                    self._owner,
                    lambda: record_attempts(self._database, self._settings, self.number, outcomes),
                )
            except UnavailableError:
                if self._stopped:
                    raise
                await asyncio.sleep(1)

    def _release(self) -> None:
        with self._database.write() as connection:
            stored.release(connection, self.number, self._holder)
