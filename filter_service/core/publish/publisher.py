"""A document's way to its alerts: analyse, match, commit.

Only the commit takes the write lock. It drops whatever another process stored meanwhile, so a
restart, a command beside a server and a group of workers all work alike.
"""

import threading
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, pairwise

from filter_service.core.publish import pending
from filter_service.core.publish.alerting import NewAlerts
from filter_service.core.publish.commit import RebuiltError, commit
from filter_service.core.publish.matching import analyse, match
from filter_service.core.publish.pending import PendingDocument
from filter_service.core.publish.replica import Replica
from filter_service.core.publish.speculation import Speculation
from filter_service.core.scoring import StoredScoringConfig
from filter_service.db.database import Database, Hook
from filter_service.model import Alert, Document

Listener = Callable[[list[Alert]], None]


class Publisher:
    def __init__(self, database: Database, scoring: StoredScoringConfig) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._replica = Replica(scoring)
        self._speculation = Speculation()

    def warm(self) -> None:
        """Load the profiles and the kernels, with a document that is never committed."""
        with self._lock, self._database.read() as connection:
            self._speculation.wait()
            snapshot = self._replica.catch_up(connection)
            snapshot = self._replica.with_profiles(connection, snapshot)
            match(analyse(next(pending.batches([Document(text="warm")])), snapshot), snapshot)

    def publish(
        self,
        documents: Iterable[Document],
        history: bool,
        also: Hook | None,
        listeners: Sequence[Listener],
    ) -> int:
        """Counts the new alerts. The listeners get them in the order of their commits."""
        total = 0
        for batch, following in pairwise(chain(pending.batches(documents), [[]])):
            hook = None if following else also
            with self._lock:
                rest: list[PendingDocument] | None = batch
                while rest is not None:
                    new, rest = self._publish_part(rest, following, history, hook)
                    if new and listeners:
                        alerts = new.as_alerts()
                        for listener in listeners:
                            listener(alerts)
                    total += len(new or ())
        return total

    def _publish_part(
        self,
        batch: list[PendingDocument],
        following: list[PendingDocument],
        history: bool,
        also: Hook | None,
    ) -> tuple[NewAlerts | None, list[PendingDocument] | None]:
        """One transaction, for as much of the batch as fits. Gives its alerts, and the rest."""
        self._speculation.wait()
        with self._database.read() as connection:
            snapshot = self._replica.catch_up(connection)
            batch = pending.unseen(connection, batch)
            if batch and not history:
                snapshot = self._replica.with_profiles(connection, snapshot)
        if not batch and not also:
            return None, None
        part = snapshot.fitting(batch)
        rest = batch[len(part) :]

        matched = self._speculation.result(part, snapshot) or match(
            analyse(part, snapshot), snapshot
        )
        if snapshot.profiles:
            snapshot.profiles.observe(len(part), len(matched.scores))
        self._speculation.start(rest or following, matched, snapshot)
        try:
            new = commit(self._database, self._replica, matched, snapshot, None if rest else also)
        except RebuiltError:
            return None, batch
        return new, rest or None
