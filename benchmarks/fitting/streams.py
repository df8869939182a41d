"""Collections analysed once and held as arrays, in any order of their documents."""

import pickle
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from benchmarks.labelled import EXAMPLES, LANGUAGES, labelled
from benchmarks.workloads import CACHE
from filter_service.core.scoring import ScoringConfig
from filter_service.engine.analysis import extract
from filter_service.engine.epoch import Epoch, choose_sample
from filter_service.engine.learning.background import Background
from filter_service.engine.learning.expansion import example_query
from filter_service.engine.statistics import Statistics
from filter_service.engine.vectors import Vectors
from filter_service.settings import Settings

_EMBEDDED = 2500
"""How many of a collection's documents serve a model that must embed them, which is slow."""
_DATED = "reuters"
"""Its order is part of the data, so it is rotated where others are shuffled."""


@cache
def analysed(name: str, embedded: bool) -> tuple[Vectors, Vectors, np.ndarray]:
    """Documents' counts, queries' counts, and relevance by topic and document."""
    path = CACHE / f"{name}-{'embedded' if embedded else 'counted'}.pickle"
    if not path.exists():
        found, source = labelled(name), name.partition("-")[0]
        if embedded:
            found = replace(found, documents=found.documents[:_EMBEDDED])
        language = LANGUAGES.get(source, "english")
        settings = Settings(language=language, model="hybrid" if embedded else "tfidf")
        analyzer = ScoringConfig(None, settings).model.analyzer
        if source == name or name.endswith("-titles"):
            counts = analyzer.documents(extract(found.documents))
        else:
            counts = analysed(source, embedded)[0]
        queries = analyzer.queries(
            [t.query or "" for t in found.topics], [None] * len(found.topics)
        )
        relevant = [[d.id in found.relevant[t.id] for d in found.documents] for t in found.topics]
        CACHE.mkdir(exist_ok=True)
        path.write_bytes(pickle.dumps((counts, queries, np.array(relevant))))
    return pickle.loads(path.read_bytes())


@dataclass(frozen=True)
class Period:
    """The stretch of a stream that one epoch serves."""

    end: int
    background: Background
    queries: Vectors
    documents: Vectors
    """Weighted by the epoch's statistics, as judgments are."""


class Stream:
    """Order 0 is the collection's own. `limit` keeps only so many of its documents."""

    def __init__(
        self, name: str, model: str, order: int = 0, history: bool = True, limit: int | None = None
    ) -> None:
        counts, queries, relevant = analysed(name, model in ("dense", "hybrid"))
        kept, random = np.arange(len(counts)), np.random.default_rng(order)
        if order and name.startswith(_DATED):
            kept = np.roll(kept, random.integers(len(kept)))
        elif order:
            kept = random.permutation(kept)
        kept = kept[:limit]
        self.start = len(kept) // 10
        if not history:
            kept, self.start = kept[self.start :], 0
        counts, relevant = counts.take(kept), relevant[:, kept]

        shown = EXAMPLES if name.endswith("-examples") else 0
        before, after = (part.sum(axis=1) for part in np.hsplit(relevant, [self.start]))
        topics = np.flatnonzero((after >= 3) & (before >= shown))
        self.relevant, self.names = relevant[topics], name.endswith("-names")
        self.examples = np.array([np.flatnonzero(row)[:shown] for row in self.relevant])
        self._counts, self._queries = counts, queries.take(topics)
        self._model = ScoringConfig(None, Settings(model=model)).model

        running = Statistics().running_frequencies(counts, np.ones(len(counts), bool))
        self.documents = self._model.weighting(self._epoch(0)).documents(counts, running)
        by_term = np.argsort(counts.terms, kind="stable")
        self.vocabulary, firsts = np.unique(counts.terms[by_term], return_index=True)
        self.postings = (
            self.vocabulary,
            np.append(firsts, len(by_term)),
            counts.row_numbers[by_term].astype(np.int32),
            self.documents.values[by_term],
        )
        first = self.start and 1 << self.start.bit_length() - 1
        sizes = [first, *(1 << bit for bit in range(first.bit_length(), len(counts).bit_length()))]
        self.periods = [self._period(size) for size in sizes]

    def _epoch(self, size: int) -> Epoch:
        statistics, sampled = Statistics(), choose_sample(size)
        statistics.add(self._counts.take(np.arange(size)))
        return Epoch(size, statistics, sampled, self._counts.take(sampled - 1))

    def _period(self, size: int) -> Period:
        epoch, end = self._epoch(size), min(max(2 * size, 1), len(self._counts))
        weighting = self._model.weighting(epoch)
        background = Background(epoch, weighting)
        documents = background.weigh(self._counts.take(np.arange(end)))
        queries = weighting.queries(self._queries, epoch.statistics.frequencies(self._queries))
        if self.examples.size:
            queries = Vectors.concat([example_query(documents.take(row)) for row in self.examples])
        return Period(end, background, queries, documents)
