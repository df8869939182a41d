"""What every question starts from: one view of the database, with its statistics."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import Connection

from filter_service.core.corpus import Corpus, EpochModel
from filter_service.core.insight.neighbour_cache import NeighbourCache
from filter_service.core.scoring import StoredScoringConfig
from filter_service.db.counters import Counters, read_counters
from filter_service.db.database import Database
from filter_service.engine.statistics import Statistics
from filter_service.engine.vectors import Vectors


@dataclass(frozen=True)
class View:
    connection: Connection
    counters: Counters
    model: EpochModel
    statistics: Statistics
    neighbours: NeighbourCache

    def weigh(self, counts: Vectors) -> Vectors:
        """Stored documents' weights, as of now."""
        return self.model.weighting.documents(counts, self.statistics.frequencies(counts))


class Viewer:
    """Keeps statistics apart from the publisher's, so that a question never waits for a publish."""

    def __init__(self, database: Database, scoring: StoredScoringConfig) -> None:
        self._database = database
        self._corpus = Corpus(scoring)
        self._neighbours = NeighbourCache()
        self._lock = threading.Lock()

    @contextmanager
    def view(self) -> Iterator[View]:
        with self._lock, self._database.read() as connection:
            counters = read_counters(connection)
            self._corpus.catch_up(connection, counters)
            statistics = self._corpus.running.statistics
            yield View(connection, counters, self._corpus.model, statistics, self._neighbours)
