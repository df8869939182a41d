"""Applies a batch of records to the service, each effect in one transaction with its offsets."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import cast

from aiokafka import TopicPartition
from sqlalchemy import Connection

from filter_service.core import FilterService
from filter_service.db.database import ConflictError, Hook
from filter_service.errors import InputError, NotFoundError, StoreError
from filter_service.kafka import early_votes
from filter_service.kafka.dead_letters import DeadLetters
from filter_service.kafka.offsets import OffsetStore, Positions
from filter_service.kafka.records import Feedback, Record, Request, Withdrawal, read_record
from filter_service.model import Document

log = logging.getLogger(__name__)

MAX_FAILURES = 3
"""How many readable records in a row may fail before the worker stops instead of refusing more."""

Run = list[tuple[Record, Request]]
"""Records that commit together: documents in a row, or one withdrawal or vote."""


class Effects:
    def __init__(self, service: FilterService, offsets: OffsetStore, dead: DeadLetters) -> None:
        self._service = service
        self._offsets = offsets
        self._dead = dead
        self._failures = 0

    async def apply(self, records: list[Record], ends: dict[TopicPartition, int]) -> None:
        """Apply the records, then move the offsets to `ends`, past any transaction markers."""
        if records:
            requests, refused = await asyncio.to_thread(self._read, records)
            await self._dead.send(refused)
            for run in self._runs(requests):
                await self._apply_run(run)
        stored = self._offsets.stored
        reached = stored | self._offsets.after(records)
        if trailing := {
            source: replace(reached[source], offset=end)
            for source, end in ends.items()
            if end > stored[source].offset
        }:
            await self._commit(self._without_effect, trailing)

    def _read(self, records: list[Record]) -> tuple[Run, list[tuple[Record, str]]]:
        """Parse the records. Return the requests, and the refused records with their causes."""
        requests, refused = [], []
        for record in records:
            try:
                request = read_record(record, self._service.settings)
            except InputError as error:
                refused.append((record, str(error)))
                continue
            # The service tells which replayed documents it has, but cannot for other records.
            if isinstance(request, Document) or not self._offsets.is_replay(record):
                requests.append((record, request))
        # Votes go last, since they may be about this batch's documents.
        return sorted(requests, key=lambda pair: isinstance(pair[1], Feedback)), refused

    def _runs(self, requests: Run) -> Iterator[Run]:
        def kind(pair: tuple[Record, Request]) -> object:
            record, request = pair
            stretch = self._offsets.is_history(record), self._offsets.is_replay(record)
            return stretch if isinstance(request, Document) else record

        return (list(run) for _, run in groupby(requests, kind))

    async def _apply_run(self, run: Run) -> None:
        """Commit a run. If it fails, bisect it to find the record that goes to the dead letters."""
        reached = self._offsets.after(record for record, _ in run)
        withdrawn: dict[int, str] = {}
        try:
            await self._commit(partial(self._effect, run, withdrawn), reached)
        except (StoreError, ConflictError, MemoryError):
            raise
        except Exception as error:
            if half := len(run) // 2:
                await self._apply_run(run[:half])
                await self._apply_run(run[half:])
                return
            [(record, request)] = run
            if not (isinstance(request, Feedback) and isinstance(error, NotFoundError)):
                await self._raise_if_systemic(error)
            await self._dead.send([(record, str(error) or repr(error))])
            await self._commit(self._without_effect, reached)
        else:
            self._failures = 0
            await self._dead.send([(at, withdrawn[id(d)]) for at, d in run if id(d) in withdrawn])

    async def _raise_if_systemic(self, error: Exception) -> None:
        """Stop the worker if the service fails by itself, or for several records in a row."""
        await asyncio.to_thread(self._service.warm)
        self._failures += 1
        if self._failures > MAX_FAILURES:
            raise error
        log.error("a record could not be applied", exc_info=error)

    async def _commit(self, effect: Callable[[Hook], None], reached: Positions) -> None:
        await asyncio.to_thread(effect, partial(self._offsets.store, reached=reached))
        self._offsets.stored |= reached

    def _effect(self, run: Run, withdrawn: dict[int, str], also: Hook) -> None:
        """Adds to `withdrawn` the cause for each refused document, by its `id()`."""
        record, request = run[0]
        if isinstance(request, Document):
            documents = [cast(Document, document) for _, document in run]
            self._service.ingest(
                documents,
                history=self._offsets.is_history(record),
                replay=self._offsets.is_replay(record),
                also=also,
                on_refused=lambda document, error: withdrawn.update({id(document): str(error)}),
            )
        elif isinstance(request, Withdrawal):
            try:
                self._service.withdraw(request.document_id, also=also)
            except NotFoundError:  # as on a compacted topic, where only the tombstone is left
                self._without_effect(also)
        else:
            self._vote(record, request, also)

    def _vote(self, record: Record, vote: Feedback, also: Hook) -> None:
        def supersede(connection: Connection) -> None:
            also(connection)
            early_votes.drop(connection, vote.subject)

        def wait(connection: Connection) -> None:
            also(connection)
            early_votes.hold(connection, vote, record)

        try:
            self._service.feedback(**vote.model_dump(), also=supersede)
        except NotFoundError:
            self._service.profile(vote.profile_id, owner=vote.owner)  # no wait brings a profile
            self._without_effect(wait)

    def _without_effect(self, also: Hook) -> None:
        with self._service.database.write() as connection:
            also(connection)
