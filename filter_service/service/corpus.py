"""A process's copy of the stored statistics."""

from functools import cached_property

from sqlalchemy import Connection

from filter_service.engine.epoch import Epoch
from filter_service.engine.learning import Learner
from filter_service.engine.statistics import Statistics
from filter_service.engine.weighting import Weighting
from filter_service.service.scoring import RememberedScoring, Scoring
from filter_service.store import documents, epochs
from filter_service.store.counters import Counters


class Lens:
    """How documents and profiles become vectors during one epoch."""

    def __init__(self, scoring: Scoring, epoch: Epoch) -> None:
        self.scoring = scoring
        self.epoch = epoch
        self.analyzer = scoring.model.analyzer

    @cached_property
    def weighting(self) -> Weighting:
        return self.scoring.model.weighting(self.epoch)

    @cached_property
    def learner(self) -> Learner:
        return Learner(self.epoch, self.weighting, self.scoring.settings)


class RunningStatistics:
    """The stored checkpoint, plus the documents since. For one thread at a time."""

    def __init__(self) -> None:
        self.statistics = Statistics()
        self.seq = 0
        """The last document that is counted."""

    def catch_up(self, connection: Connection, counters: Counters) -> Statistics:
        if self.seq < counters.checkpoint:
            self.statistics, self.seq = epochs.load_checkpoint(connection), counters.checkpoint
        if self.seq < counters.documents:
            # Read in full first, so that a failed read leaves nothing half counted.
            for counts in list(documents.counted_after(connection, self.seq)):
                self.statistics.add(counts)
            self.seq = counters.documents
        return self.statistics


class Corpus:
    """For one thread at a time."""

    lens: Lens
    running: RunningStatistics

    def __init__(self, remembered: RememberedScoring) -> None:
        self._remembered = remembered
        self._scoring: Scoring | None = None

    def catch_up(self, connection: Connection, counters: Counters) -> None:
        scoring = self._remembered.at(counters)
        rebuilt = scoring is not self._scoring
        if rebuilt:
            self.running = RunningStatistics()
        if rebuilt or self.lens.epoch.number != counters.epoch:
            self.lens = Lens(scoring, epochs.load_epoch(connection))
        self._scoring = scoring
        self.running.catch_up(connection, counters)

    def forget_counts(self) -> None:
        self.running = RunningStatistics()
