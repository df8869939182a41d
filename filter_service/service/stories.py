"""Gives each arriving document its story."""

from collections.abc import Sequence

from sqlalchemy import Connection

from filter_service.engine.analysis import extract
from filter_service.engine.dedup import WINDOW, MinHashIndex, is_near_duplicate
from filter_service.service.arrivals import Arrival
from filter_service.store import documents


class Stories:
    """For one thread at a time. Drop it when a commit fails."""

    def __init__(self) -> None:
        self._recent = MinHashIndex()
        self._seq = 0

    def catch_up(self, connection: Connection, last: int) -> None:
        if self._seq < last:
            rows = documents.sketches_after(connection, max(self._seq, last - WINDOW))
            self._recent.add([seq for seq, _ in rows], [sketch for _, sketch in rows])
            self._seq = last

    def assign(
        self, connection: Connection, batch: Sequence[Arrival], sketches: Sequence[bytes]
    ) -> None:
        """`batch` is numbered. An edit stays in the story of its first version."""
        self.catch_up(connection, batch[0].seq - 1)
        candidates = self._recent.add([arrival.seq for arrival in batch], sketches)
        stored = set(candidates[(candidates > 0) & (candidates <= self._seq)].tolist())
        self._seq = batch[-1].seq
        earlier = documents.bodies(connection, stored) if stored else {}
        story_of = documents.stories(connection, stored) if stored else {}
        for arrival, alike in zip(batch, candidates.tolist(), strict=True):
            arrival.story = arrival.seq
            if arrival.stored_versions:
                arrival.story = arrival.stored_versions[0].story
            elif arrival.is_edit:
                arrival.story = story_of[arrival.origin]
            elif any(alike):
                for seq in alike:
                    if seq in earlier and is_near_duplicate(
                        *extract([earlier[seq], arrival.document])
                    ):
                        arrival.story = story_of[seq]
                        break
            earlier[arrival.seq], story_of[arrival.seq] = arrival.document, arrival.story
