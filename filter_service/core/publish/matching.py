"""Analyse and match: the steps of publishing that need no database."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import compress, repeat

import numpy as np

from filter_service.core.publish.pending import PendingDocument
from filter_service.core.publish.replica import Snapshot
from filter_service.engine.analysis import Analyzer, Extracted, extract
from filter_service.engine.dedup import sketch, story_text
from filter_service.engine.rows import Matches
from filter_service.engine.statistics import Statistics
from filter_service.engine.vectors import Doubles, Flags, Vectors


@dataclass(frozen=True, slots=True)
class DocumentBatch:
    documents: list[PendingDocument]
    texts: list[Extracted]
    counts: Vectors
    sketches: list[bytes]
    matches: Matches
    scores: Doubles
    """The cosine of each of the matches."""
    created: datetime
    """The `now` of relative dates. It is stored, so that a later search sees the same."""

    @property
    def is_counted(self) -> Flags:
        return np.array([document.is_counted for document in self.documents], np.bool_)

    def count_into(self, statistics: Statistics) -> None:
        counted = self.is_counted
        statistics.add(self.counts if counted.all() else self.counts.take(np.flatnonzero(counted)))

    def only(self, wanted: set[PendingDocument]) -> "DocumentBatch":
        kept = np.array([document in wanted for document in self.documents], np.bool_)
        pairs = kept[self.matches.documents]
        positions = (np.cumsum(kept) - 1)[self.matches.documents[pairs]]
        return DocumentBatch(
            list(compress(self.documents, kept)),
            list(compress(self.texts, kept)),
            self.counts.take(np.flatnonzero(kept)),
            list(compress(self.sketches, kept)),
            Matches(positions, self.matches.profiles[pairs], self.matches.margins[pairs]),
            self.scores[pairs],
            self.created,
        )


def analyse(documents: list[PendingDocument], analyzer: Analyzer) -> DocumentBatch:
    """Extract each document's text, and from that its term counts and its MinHash sketch."""
    now = datetime.now(UTC)
    texts = extract((each.document for each in documents), repeat(now.timestamp()))
    counts = analyzer.documents(texts)
    sketches = sketch([story_text(text) for text in texts])
    none = Matches(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
    return DocumentBatch(documents, texts, counts, sketches, none, np.empty(0), now)


def match(batch: DocumentBatch, snapshot: Snapshot) -> DocumentBatch:
    """Weight each document by the statistics up to itself, and find the profiles it matches."""
    if snapshot.profiles is None:
        return batch
    frequencies = snapshot.statistics.running_frequencies(batch.counts, batch.is_counted)
    weights = snapshot.model.weighting.documents(batch.counts, frequencies)
    matches, scores = snapshot.profiles.match(batch.texts, weights)
    if snapshot.private:
        is_private = np.array([each.is_private for each in batch.documents])
        matches, scores = snapshot.private.rematch(
            matches, scores, is_private, batch.texts, weights
        )
    if snapshot.mutes:
        owners = snapshot.profiles.owners[matches.profiles]
        kept = ~snapshot.mutes.silences(batch.texts, matches.documents, owners)
        matches = Matches(matches.documents[kept], matches.profiles[kept], matches.margins[kept])
        scores = scores[kept]
    return replace(batch, matches=matches, scores=scores)
