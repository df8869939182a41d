"""Collections analysed once and held as arrays, in any order of their documents."""

import pickle
from dataclasses import dataclass
from functools import cache

import numpy as np

from benchmarks.workloads import CACHE, SHARED
from filter_service.core.scoring import ScoringConfig
from filter_service.engine.analysis import extract
from filter_service.engine.epoch import Epoch, choose_sample
from filter_service.engine.learning.background import Background
from filter_service.engine.statistics import Statistics
from filter_service.engine.vectors import Vectors
from filter_service.evaluation.collection import read_collection
from filter_service.settings import Settings

COLLECTIONS = ("reuters", "ohsumed", "gnad", "med", "cranfield", "npl")
LANGUAGES = {"gnad": "german"}
_DATED = {"reuters"}
"""Their order is part of the data."""


@cache
def analysed(name: str, embedded: bool) -> tuple[Vectors, Vectors, np.ndarray]:
    """Documents' counts, queries' counts, and relevance by topic and document."""
    path = CACHE / f"{name}-{'embedded' if embedded else 'counted'}.pickle"
    if not path.exists():
        language = LANGUAGES.get(name, "english")
        settings = Settings(language=language, model="hybrid" if embedded else "tfidf")
        analyzer = ScoringConfig(None, settings).model.analyzer
        found = read_collection(SHARED / "data" / name, settings)
        ids = [document.id for document in found.documents]
        queries = analyzer.queries([t.query for t in found.topics], [None] * len(found.topics))
        relevant = np.array([np.isin(ids, list(found.relevant[t.id])) for t in found.topics])
        CACHE.mkdir(exist_ok=True)
        path.write_bytes(
            pickle.dumps((analyzer.documents(extract(found.documents)), queries, relevant))
        )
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
    """Order 0 is the collection's own; any other shuffles it. `mixed` is gnad among reuters."""

    def __init__(self, name: str, model: str, order: int = 0, history: bool = True) -> None:
        embedded = model in ("dense", "hybrid")
        counts, queries, relevant = analysed("gnad" if name == "mixed" else name, embedded)
        if order and name not in _DATED:
            shuffled = np.random.default_rng(order).permutation(len(counts))
            counts, relevant = counts.take(shuffled), relevant[:, shuffled]
        if name == "mixed":
            others = analysed("reuters", embedded)[0]
            times = [np.linspace(0, 1, len(part)) for part in (counts, others)]
            merged = np.argsort(np.concatenate(times), kind="stable")
            counts = Vectors.concat([counts, others]).take(merged)
            relevant = np.pad(relevant, ((0, 0), (0, len(others))))[:, merged]
        self.start = len(counts) // 10
        if not history:
            counts = counts.take(np.arange(self.start, len(counts)))
            relevant, self.start = relevant[:, self.start :], 0
        topics = np.flatnonzero(relevant[:, self.start :].sum(axis=1) >= 3)
        self.plain, self.relevant = not embedded and model != "lsi", relevant[topics]
        self._counts, self._queries = counts, queries.take(topics)
        self._model = ScoringConfig(None, Settings(model=model)).model

        self.vocabulary, columns = np.unique(counts.terms, return_inverse=True)
        self.columns = columns.astype(np.uint32)
        running = Statistics().frequencies(counts, np.ones(len(counts), bool))
        self.documents = self._model.weighting(self._epoch(0)).documents(counts, running)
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
        queries = weighting.queries(self._queries, epoch.statistics.frequencies(self._queries))
        return Period(end, background, queries, background.weigh(self._counts.take(np.arange(end))))
