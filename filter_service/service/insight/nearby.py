"""A process's coarse copy of the latest documents, loaded when `similar` first needs it."""

from sqlalchemy import Connection

from filter_service.engine.retrieval.neighbours import SEGMENT, Neighbours
from filter_service.service.corpus import Lens
from filter_service.store import documents

WINDOW = 500_000


class Nearby:
    """For one thread at a time."""

    def __init__(self) -> None:
        self._lens: Lens | None = None
        self._neighbours, self._seq = Neighbours(WINDOW), 0

    def catch_up(self, connection: Connection, lens: Lens, last: int) -> Neighbours:
        if lens is not self._lens:
            self._lens, self._neighbours, self._seq = lens, Neighbours(WINDOW), 0
        for first in range(max(self._seq, last - WINDOW), last, SEGMENT):
            end = min(first + SEGMENT, last)
            seqs, counts = documents.counts(connection, range(first + 1, end + 1))
            if len(seqs):
                frequencies = lens.epoch.statistics.frequencies(counts)
                self._neighbours.add(seqs, lens.weighting.documents(counts, frequencies))
            self._seq = end
        return self._neighbours
