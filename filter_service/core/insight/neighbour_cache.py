"""A process's coarse copy of the latest documents, loaded when `similar` first needs it."""

from sqlalchemy import Connection

from filter_service.core import documents
from filter_service.core.corpus import EpochModel
from filter_service.engine.retrieval.neighbours import SEGMENT, Neighbours

WINDOW = 500_000


class NeighbourCache:
    """For one thread at a time."""

    def __init__(self) -> None:
        self._model: EpochModel | None = None
        self._neighbours, self._seq = Neighbours(WINDOW), 0

    def catch_up(self, connection: Connection, model: EpochModel, last: int) -> Neighbours:
        if model is not self._model:
            self._model, self._neighbours, self._seq = model, Neighbours(WINDOW), 0
        for first in range(max(self._seq, last - WINDOW), last, SEGMENT):
            end = min(first + SEGMENT, last)
            seqs, counts = documents.counts(connection, range(first + 1, end + 1))
            if len(seqs):
                frequencies = model.epoch.statistics.frequencies(counts)
                self._neighbours.add(seqs, model.weighting.documents(counts, frequencies))
            self._seq = end
        return self._neighbours
