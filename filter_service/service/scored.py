"""The part of publishing that needs no database: from a batch's text to its matches."""

from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from filter_service.engine.analysis import extract
from filter_service.engine.dedup import sketch, story_text
from filter_service.engine.rows import Matches
from filter_service.engine.statistics import Statistics
from filter_service.engine.vectors import Doubles, Flags, Vectors
from filter_service.service.arrivals import Arrival
from filter_service.service.corpus import Lens
from filter_service.service.roster import Roster
from filter_service.store.counters import Counters


@dataclass(slots=True)
class Scored:
    arrivals: list[Arrival]
    counts: Vectors
    sketches: list[bytes]
    matches: tuple[Roster, Matches, Doubles] | None
    """None for history."""

    def keep(self, wanted: set[Arrival]) -> None:
        kept = np.array([arrival in wanted for arrival in self.arrivals], np.bool_)
        self.arrivals = list(compress(self.arrivals, kept))
        self.sketches = list(compress(self.sketches, kept))
        self.counts = self.counts.take(np.flatnonzero(kept))
        if self.matches:
            roster, old, scores = self.matches
            pairs = kept[old.documents]
            positions = (np.cumsum(kept) - 1)[old.documents[pairs]]
            matches = Matches(positions, old.profiles[pairs], old.margins[pairs])
            self.matches = roster, matches, scores[pairs]

    def count_into(self, statistics: Statistics) -> None:
        statistics.add(self.counts.take(np.flatnonzero(_are_new(self.arrivals))))


def score(
    batch: list[Arrival], lens: Lens, statistics: Statistics, roster: Roster | None
) -> Scored:
    incoming = extract(arrival.document for arrival in batch)
    counts = lens.analyzer.documents(incoming)
    scored = Scored(batch, counts, sketch([story_text(one) for one in incoming]), None)
    if roster:
        weights = lens.weighting.documents(counts, statistics.frequencies(counts, _are_new(batch)))
        scored.matches = roster, *roster.matcher.match(incoming, weights)
    return scored


class Guess:
    """Scores the next batch on another core while `pending` commits.

    It supposes that the batch has only new ids and that nothing else is committed meanwhile, and
    is thrown away if either proves wrong. The roster must not be used until `wait` returns.
    """

    def __init__(
        self,
        batch: list[Arrival],
        pending: Scored,
        seen: Counters,
        lens: Lens,
        statistics: Statistics,
    ) -> None:
        self._batch = batch
        self._expected = _state(replace(seen, documents=seen.documents + len(pending.arrivals)))
        statistics = replace(statistics, counters=statistics.counters.copy())
        pending.count_into(statistics)
        roster = pending.matches[0] if pending.matches else None
        pool = ThreadPoolExecutor(1, "scoring")
        self._scored = pool.submit(score, batch, lens, statistics, roster)
        pool.shutdown(wait=False)

    def wait(self) -> None:
        wait([self._scored])

    def result(self, batch: list[Arrival], seen: Counters) -> Scored | None:
        right = batch == self._batch and _are_new(batch).all() and _state(seen) == self._expected
        return self._scored.result() if right else None


def _state(counters: Counters) -> tuple[object, ...]:
    """All that a batch's scores depend on."""
    return counters.documents, counters.changes, counters.epoch, counters.scoring


def _are_new(batch: list[Arrival]) -> Flags:
    return np.array([not arrival.is_edit for arrival in batch], np.bool_)
