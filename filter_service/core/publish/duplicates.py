"""Near-duplicate detection: MinHash names the candidates, and a comparison of texts decides."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from filter_service.core import documents
from filter_service.core.publish.pending import PendingDocument
from filter_service.db import schema
from filter_service.db.counters import Counters
from filter_service.db.dialects import among, tuples
from filter_service.engine.analysis import Extracted, extract
from filter_service.engine.dedup import WINDOW, MinHashIndex, is_near_duplicate

d = schema.documents.c


class DuplicateDetector:
    """For one thread at a time. Drop it when a commit fails."""

    def __init__(self) -> None:
        self._index = MinHashIndex()
        self._erasures = 0

    def catch_up(self, connection: Connection, counters: Counters) -> None:
        index, oldest = self._index, counters.documents - WINDOW
        if index.last and self._erasures != counters.erasures:
            erased = select(d.seq).where(schema.is_erased, d.seq > oldest, d.seq <= index.last)
            index.remove(connection.scalars(erased).all())
        self._erasures = counters.erasures
        if index.last < counters.documents:
            query = select(d.seq, d.sketch).where(d.seq > max(index.last, oldest)).order_by(d.seq)
            rows = tuples(connection, query)
            index.add([seq for seq, _ in rows], [sketch for _, sketch in rows])

    def assign_stories(
        self,
        connection: Connection,
        batch: Sequence[PendingDocument],
        texts: Sequence[Extracted],
        sketches: Sequence[bytes],
    ) -> None:
        """Put each document into the story of a near-duplicate or earlier version, or a new one."""
        candidates = self._index.add([each.seq for each in batch], sketches)
        earlier: dict[int, Extracted] = {}
        story_of: dict[int, int] = {}
        latest: dict[int, int] = {}  # by origin, the story of an id's last version in this batch
        if stored := candidates[(candidates > 0) & (candidates < batch[0].seq)].tolist():
            bodies = documents.bodies(connection, stored)
            earlier |= zip(bodies, extract(bodies.values()), strict=True)
            query = select(d.seq, d.story).where(among(connection, d.seq, stored))
            story_of |= tuples(connection, query)
        for document, text, similar_seqs in zip(batch, texts, candidates.tolist(), strict=True):
            before = document.stored_versions[-1] if document.stored_versions else None
            document.story = latest.get(document.origin, before.story if before else document.seq)
            # An edit stays in its story. After an erasure, that may have gone on as a new one.
            is_edit = document.origin in latest or (before and not before.erased)
            if not is_edit and any(similar_seqs):
                same = (
                    seq for seq in similar_seqs if seq and is_near_duplicate(earlier[seq], text)
                )
                document.story = next((story_of[seq] for seq in same), document.story)
            earlier[document.seq], story_of[document.seq] = text, document.story
            latest[document.origin] = document.story
