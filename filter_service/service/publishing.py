"""A document's way to its alerts.

Each step reads what other processes committed, scores without a lock, and then takes the lock
to drop what became known meanwhile, number its rows and commit them together.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

import numpy as np
from sqlalchemy import Connection

from filter_service.engine.epoch import next_epoch_at
from filter_service.engine.parallel import cores
from filter_service.model import Alert, Document
from filter_service.service import alerting, arrivals
from filter_service.service.arrivals import Arrival
from filter_service.service.corpus import Corpus
from filter_service.service.roster import Roster
from filter_service.service.scored import Guess, Scored, score
from filter_service.service.scoring import RememberedScoring
from filter_service.service.stories import Stories
from filter_service.store import documents, epochs, profiles, schema
from filter_service.store.counters import Counters, in_order, read_counters
from filter_service.store.database import Database
from filter_service.store.sql import append, append_columns

CHECKPOINT_EVERY = 50_000
"""A restart counts at most this many documents again."""

Hook = Callable[[Connection], None]
Listener = Callable[[list[Alert]], None]


class Publisher:
    def __init__(self, database: Database, remembered: RememberedScoring) -> None:
        self._database = database
        self._remembered = remembered
        self._lock = threading.Lock()
        self._corpus = Corpus(remembered)
        self._stories = Stories()
        self._roster: Roster | None = None
        self._guess: Guess | None = None
        self.listeners: list[Listener] = []

    def warm(self) -> None:
        with self._lock, self._database.read() as connection:
            self._take_guess()
            roster = self._load_roster(connection, self._catch_up(connection))
            batch = next(arrivals.batches([Document(text="load the kernels")]))
            score(batch, self._corpus.lens, self._corpus.running.statistics, roster)

    def publish(
        self, incoming: Iterable[Document], history: bool, also: Hook | None
    ) -> list[Alert]:
        alerts: list[Alert] = []
        self._run(incoming, history, also, [alerts.extend, *self.listeners])
        return alerts

    def ingest(self, incoming: Iterable[Document], history: bool, also: Hook | None) -> int:
        return self._run(incoming, history, also, self.listeners)

    def _run(
        self,
        incoming: Iterable[Document],
        history: bool,
        also: Hook | None,
        listeners: list[Listener],
    ) -> int:
        total = 0
        batches = arrivals.batches(incoming)
        batch: list[Arrival] | None = next(batches)
        while batch is not None:
            following = next(batches, None)
            last_also = None if following else also
            with self._lock:
                rest: list[Arrival] | None = batch
                while rest is not None:
                    rest, new = self._step(rest, following, history, last_also, listeners)
                    total += new
            batch = following
        return total

    def _step(
        self,
        batch: list[Arrival],
        following: list[Arrival] | None,
        history: bool,
        also: Hook | None,
        listeners: list[Listener],
    ) -> tuple[list[Arrival] | None, int]:
        """Commit the start of the batch, up to an epoch at most. Returns the rest, and a count."""
        guess = self._take_guess()
        with self._database.read() as connection:
            seen = self._catch_up(connection)
            batch = arrivals.unseen(connection, batch)
            roster = self._load_roster(connection, seen) if batch and not history else None
        if not batch and not also:
            return None, 0
        room = self._documents_until_epoch()
        step = arrivals.up_to(batch[: roster.step()] if roster else batch, room)
        rest = batch[len(step) :]
        lens, statistics = self._corpus.lens, self._corpus.running.statistics
        scored = guess.result(step, seen) if guess else None
        scored = scored or score(step, lens, statistics, roster)
        if roster and scored.matches:
            roster.observe(len(step), len(scored.matches[1].profiles))
        if (upcoming := rest or following) and len(step) < room and cores() > 1:
            size = min(room - len(step), roster.step() if roster else room)
            self._guess = Guess(upcoming[:size], scored, seen, lens, statistics)

        with self._commit() as (connection, counters):
            if counters.scoring != seen.scoring:
                return batch, 0
            if counters.documents != seen.documents:
                self._corpus.catch_up(connection, counters)
                scored.keep(set(arrivals.unseen(connection, step)))
            now, first_alert = datetime.now(UTC), counters.alerts + 1
            drafts = self._store(connection, counters, scored, now) if scored.arrivals else None
            if also and not rest:
                also(connection)
        if drafts and listeners:
            alerts = drafts.alerts(first_alert, now)
            for listener in listeners:
                listener(alerts)
        return rest or None, len(drafts or ())

    def _take_guess(self) -> Guess | None:
        if self._guess:
            self._guess.wait()
        guess, self._guess = self._guess, None
        return guess

    def _catch_up(self, connection: Connection) -> Counters:
        counters = read_counters(connection)
        self._corpus.catch_up(connection, counters)
        self._stories.catch_up(connection, counters.documents)
        return counters

    def _load_roster(self, connection: Connection, counters: Counters) -> Roster:
        lens = self._corpus.lens
        roster, self._roster = self._roster, None  # so that an error drops it
        if roster is None or roster.scoring is not lens.scoring:
            roster = Roster(lens)
        roster.catch_up(connection, counters, lens)
        self._roster = roster
        return roster

    def _documents_until_epoch(self) -> int:
        due = next_epoch_at(self._corpus.lens.epoch.statistics.documents)
        return due - self._corpus.running.statistics.documents

    @contextmanager
    def _commit(self) -> Iterator[tuple[Connection, Counters]]:
        try:
            with in_order(self._database) as transaction:
                yield transaction
        except BaseException:
            # These two have taken in documents that were never stored.
            self._corpus.forget_counts()
            self._stories = Stories()
            raise

    def _store(
        self, connection: Connection, counters: Counters, scored: Scored, now: datetime
    ) -> alerting.Drafts | None:
        batch, first_alert, drafts = scored.arrivals, counters.alerts + 1, None
        arrivals.number(batch, counters.documents)
        self._stories.assign(connection, batch, scored.sketches)
        if scored.matches:
            roster = scored.matches[0]
            changed = counters.changes != roster.changes
            stopped = profiles.stopped(connection, roster.changes) if changed else []
            drafts = alerting.draft(connection, batch, *scored.matches, stopped)
            append_columns(connection, schema.alerts, drafts.columns(first_alert))
            counters.alerts += len(drafts)
        append(connection, schema.documents, _document_rows(scored, drafts, first_alert, now))
        counters.documents += len(batch)

        running = self._corpus.running
        scored.count_into(running.statistics)
        running.seq = counters.documents
        if self._documents_until_epoch() <= 0:
            epochs.begin_epoch(connection, counters, running.statistics)
        elif counters.documents - counters.checkpoint >= CHECKPOINT_EVERY:
            epochs.save_checkpoint(connection, counters, running.statistics)
        return drafts


def _document_rows(
    scored: Scored, drafts: alerting.Drafts | None, first_alert: int, now: datetime
) -> Iterator[tuple[object, ...]]:
    totals = fresh = [0] * len(scored.arrivals)
    if drafts:
        totals = np.bincount(drafts.documents, minlength=len(totals)).tolist()
        fresh = np.bincount(drafts.documents[drafts.tellers == 0], minlength=len(totals)).tolist()
    created = now.timestamp()
    for arrival, terms, bins, total, new in zip(
        scored.arrivals, scored.counts.pack(), scored.sketches, totals, fresh, strict=True
    ):
        document = arrival.document
        yield (
            arrival.seq, documents.key_of(document.id), arrival.content,
            arrival.origin, arrival.story, first_alert, total, new,
            created, document.id, bins, document.title, document.url, document.source,
            document.published and document.published.isoformat(), terms, arrival.body,
        )  # fmt: skip
        first_alert += total
