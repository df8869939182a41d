"""A document's way to its alerts: analyse, match, commit.

Only the commit takes the write lock. It drops whatever another process stored meanwhile, so a
restart, a command beside a server and a group of workers all work alike.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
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
        """Return the number of new alerts. The listeners get them in commit order."""
        total = 0
        for batch, following in pairwise(chain(pending.batches(documents), [[]])):
            hook = None if following else also  # it belongs in the last transaction
            with self._lock:
                for new in self._publish_batch(batch, following, history, hook):
                    total += len(new)
                    alerts = new.as_alerts() if listeners else []
                    for listener in listeners:
                        listener(alerts)
        return total

    def _publish_batch(
        self,
        batch: list[PendingDocument],
        following: list[PendingDocument],
        history: bool,
        also: Hook | None,
    ) -> Iterator[NewAlerts]:
        """Yield each commit's alerts. The end of an epoch, or many matches, splits the batch."""
        while True:
            self._speculation.wait()
            with self._database.read() as connection:
                snapshot = self._replica.catch_up(connection)
                batch = pending.unseen(connection, batch)
                if batch and not history:
                    snapshot = self._replica.with_profiles(connection, snapshot)
            if not batch and not also:
                return
            part = snapshot.one_commit(batch)
            remaining = batch[len(part) :]

            matched = self._speculation.result(part, snapshot)
            matched = matched or match(analyse(part, snapshot), snapshot)
            if snapshot.profiles:
                snapshot.profiles.observe(len(part), len(matched.scores))
            self._speculation.start(remaining or following, matched, snapshot)

            hook = None if remaining else also
            try:
                new = commit(self._database, self._replica, matched, snapshot, hook)
            except RebuiltError:
                continue  # analyse the same documents under the new model
            if new:
                yield new
            if not remaining:
                return
            batch = remaining
