"""From matches to alerts: one for a profile and document id, marked when it repeats a story."""

import gc
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from itertools import count

import numpy as np
from sqlalchemy import Connection

from filter_service.engine.learning import confidence
from filter_service.engine.rows import Matches
from filter_service.engine.vectors import Doubles, Ints
from filter_service.model import Alert
from filter_service.service.arrivals import Arrival
from filter_service.service.roster import Roster
from filter_service.store import alerts
from filter_service.store.profiles import unpack_metadata


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Alerts form no cycles, and Python's searches for some would triple the time to build them."""
    running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if running:
            gc.enable()


@dataclass(frozen=True, slots=True)
class Drafts:
    """A batch's alerts as columns, grouped by document."""

    batch: Sequence[Arrival]
    roster: Roster
    documents: Ints
    """Positions in the batch."""
    profiles: Ints
    scores: Doubles
    confidences: Doubles
    """nan unless the threshold is automatic."""
    tellers: Ints
    """The seq of the document that first told the profile of the story, or 0."""
    teller_ids: dict[int, str]

    def __len__(self) -> int:
        return len(self.profiles)

    def columns(self, first_id: int) -> list[Ints | Doubles]:
        return [
            first_id + np.arange(len(self)),
            self.roster.owners[self.profiles],
            self.profiles,
            self.batch[0].seq + self.documents,
            self.scores,
            self.confidences,
            self.tellers,
        ]

    @_collector_paused()
    def alerts(self, first_id: int, created: datetime) -> list[Alert]:
        roster, owner_names, teller_ids = self.roster, self.roster.owner_names, self.teller_ids
        about = [
            (document.id, document.title, document.url, document.source, document.published)
            for document in (arrival.document for arrival in self.batch)
        ]
        return [
            Alert(
                number, owner_names[owner], name, document, score, sure,
                title, url, source, published, created,
                unpack_metadata(metadata) if metadata else {}, teller_ids.get(teller),
            )
            for number, position, name, metadata, owner, score, sure, teller in zip(
                count(first_id),
                self.documents.tolist(),
                roster.names[self.profiles].tolist(),
                roster.metadata[self.profiles].tolist(),
                roster.owners[self.profiles].tolist(),
                self.scores.tolist(),
                np.where(np.isnan(self.confidences), np.array(None), self.confidences).tolist(),
                self.tellers.tolist(),
            )
            for document, title, url, source, published in [about[position]]
        ]  # fmt: skip


def draft(
    connection: Connection,
    batch: Sequence[Arrival],
    roster: Roster,
    matches: Matches,
    scores: Doubles,
    stopped: list[int],
) -> Drafts:
    """`batch` is numbered and has its stories. `stopped` are profiles that get nothing."""
    kept = ~np.isin(matches.profiles, stopped)
    tellers, teller_ids = np.zeros(len(kept), np.int64), {}
    retold = {arrival.story for arrival in batch if arrival.story != arrival.seq}
    if retold and len(kept):
        told = alerts.of_stories(connection, retold)
        alerted = _alerted(connection, batch)
        in_retold = np.array([arrival.story in retold for arrival in batch])
        pairs = np.flatnonzero(kept & in_retold[matches.documents])
        for pair, position, profile in zip(
            pairs.tolist(),
            matches.documents[pairs].tolist(),
            matches.profiles[pairs].tolist(),
            strict=True,
        ):
            arrival = batch[position]
            if profile in alerted[arrival.origin]:
                kept[pair] = False
                continue
            alerted[arrival.origin].add(profile)
            seq, name = told.setdefault(
                (arrival.story, profile), (arrival.seq, arrival.document.id)
            )
            if seq != arrival.seq:
                tellers[pair], teller_ids[seq] = seq, name

    profiles = matches.profiles[kept]
    sure = confidence(matches.margins[kept], roster.sensitivities[profiles])
    sure[~roster.automatic[profiles]] = np.nan
    documents = matches.documents[kept]
    return Drafts(batch, roster, documents, profiles, scores[kept], sure, tellers[kept], teller_ids)


def _alerted(connection: Connection, batch: Sequence[Arrival]) -> dict[int, set[int]]:
    """By origin, the profiles that a stored version of an edited document alerted."""
    origins = {old.seq: old.origin for arrival in batch for old in arrival.stored_versions}
    alerted: dict[int, set[int]] = defaultdict(set)
    for seq, profile in alerts.of_versions(connection, origins) if origins else ():
        alerted[origins[seq]].add(profile)
    return alerted
