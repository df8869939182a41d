"""From matches to alerts: one for a profile and document id, marked when it repeats a story."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count

import numpy as np
from sqlalchemy import Connection

from filter_service.engine.learning import confidence
from filter_service.engine.rows import Matches
from filter_service.engine.vectors import Doubles
from filter_service.model import Alert
from filter_service.service.arrivals import Arrival
from filter_service.service.roster import Roster
from filter_service.store import alerts
from filter_service.store.profiles import unpack_metadata

Teller = tuple[int, str]
"""The seq and id of the document that first told a profile of a story."""


@dataclass(slots=True)
class Drafts:
    """A batch's alerts as columns, grouped by document."""

    arrivals: list[Arrival] = field(default_factory=list)
    profiles: list[int] = field(default_factory=list)
    owners: list[int] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    confidences: list[float | None] = field(default_factory=list)
    duplicate_of: list[Teller | None] = field(default_factory=list)

    def rows(self, first_id: int) -> Iterator[tuple[object, ...]]:
        return zip(
            count(first_id),
            self.owners,
            self.profiles,
            [arrival.seq for arrival in self.arrivals],
            self.scores,
            self.confidences,
            [teller and teller[0] for teller in self.duplicate_of],
        )

    def alerts(self, first_id: int, roster: Roster, created: datetime) -> list[Alert]:
        owner_names = roster.owner_names
        return [
            Alert(
                alert_id,
                owner_names[owner],
                name,
                document.id,
                score,
                sure,
                document.title,
                document.url,
                document.source,
                document.published,
                created,
                unpack_metadata(metadata) if metadata else {},
                teller[1] if teller else None,
            )
            for alert_id, document, name, metadata, owner, score, sure, teller in zip(
                count(first_id),
                [arrival.document for arrival in self.arrivals],
                roster.names[self.profiles].tolist(),
                roster.metadata[self.profiles].tolist(),
                self.owners,
                self.scores,
                self.confidences,
                self.duplicate_of,
            )
        ]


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
    tellers = np.full(len(kept), None, object)
    retold = {arrival.story for arrival in batch if arrival.story != arrival.seq}
    if retold and len(kept):
        told = alerts.of_stories(connection, retold)
        alerted = _alerted(connection, batch)
        in_retold = np.array([arrival.story in retold for arrival in batch])
        for pair in np.flatnonzero(kept & in_retold[matches.documents]).tolist():
            arrival, profile = batch[matches.documents[pair]], int(matches.profiles[pair])
            if profile in alerted[arrival.origin]:
                kept[pair] = False
                continue
            alerted[arrival.origin].add(profile)
            tellers[pair] = told.get((arrival.story, profile))
            told.setdefault((arrival.story, profile), (arrival.seq, arrival.document.id))

    profiles = matches.profiles[kept]
    confidences = confidence(matches.margins[kept]).astype(object)
    confidences[~roster.automatic[profiles]] = None
    return Drafts(
        [batch[position] for position in matches.documents[kept].tolist()],
        profiles.tolist(),
        roster.owners[profiles].tolist(),
        scores[kept].tolist(),
        confidences.tolist(),
        tellers[kept].tolist(),
    )


def _alerted(connection: Connection, batch: Sequence[Arrival]) -> dict[int, set[int]]:
    """By origin, the profiles that a stored version of an edited document alerted."""
    origins = {old.seq: old.origin for arrival in batch for old in arrival.stored_versions}
    alerted: dict[int, set[int]] = defaultdict(set)
    for seq, profile in alerts.of_versions(connection, origins) if origins else ():
        alerted[origins[seq]].add(profile)
    return alerted
