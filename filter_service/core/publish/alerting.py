"""From matches to alerts: at most one for a profile and document id, with duplicates marked."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import count, repeat
from typing import Any

import numpy as np
from sqlalchemy import Connection, select

from filter_service.core import alerts, profiles, quotas, stories
from filter_service.core.publish.matching import DocumentBatch
from filter_service.core.publish.pending import PendingDocument
from filter_service.core.publish.profile_index import ProfileIndex
from filter_service.db import schema
from filter_service.db.counters import Counters
from filter_service.db.dialects import among, append_columns
from filter_service.engine.learning import confidence
from filter_service.engine.rows import Matches
from filter_service.engine.vectors import Doubles, Flags, Ints
from filter_service.model import Alert


@dataclass(frozen=True, slots=True)
class NewAlerts:
    """A commit's alerts as columns, grouped by document."""

    batch: Sequence[PendingDocument]
    index: ProfileIndex
    first_id: int
    created: datetime
    documents: Ints
    """Positions in the batch."""
    profiles: Ints
    scores: Doubles
    confidences: Doubles
    """nan unless the threshold is automatic."""
    duplicate_of: Ints
    """The seq of the version that holds the profile's lead, or 0 if this alert is the lead."""
    document_ids: dict[int, str]
    """The document id of each seq in `duplicate_of`."""

    def __len__(self) -> int:
        return len(self.profiles)

    def totals(self) -> list[tuple[int, int]]:
        """For each document, the number of its alerts and of the leads among them."""
        groups = self.documents, self.documents[self.duplicate_of == 0]
        raised, leads = (np.bincount(group, minlength=len(self.batch)).tolist() for group in groups)
        return list(zip(raised, leads, strict=True))

    def as_alerts(self) -> list[Alert]:
        """Build the `Alert` objects a column at a time, since a commit may have 250,000."""
        index, numbers = self.index, self.profiles

        def of_document(name: str) -> list[object]:
            values = (getattr(each.document, name) for each in self.batch)
            return list(np.fromiter(values, object)[self.documents].tolist())

        columns: list[Any] = [
            count(self.first_id),
            map(index.owner_names.get, index.owners[numbers].tolist()),
            index.names[numbers].tolist(),
            of_document("id"),
            self.scores.tolist(),
            np.where(np.isnan(self.confidences), np.array(None), self.confidences).tolist(),
            *map(of_document, ("title", "url", "source", "published")),
            repeat(self.created),
            profiles.metadata_for_alerts(index.metadata[numbers].tolist()),
            map(self.document_ids.get, self.duplicate_of.tolist()),
        ]
        return list(map(Alert, *columns))


def raise_alerts(
    connection: Connection,
    counters: Counters,
    batch: DocumentBatch,
    index: ProfileIndex,
    now: datetime,
) -> NewAlerts:
    """Store the alerts of a batch whose documents have their `seq` and `story`."""
    matches, documents = batch.matches, batch.documents
    # A profile may have been paused or removed since the batch was matched.
    changed = counters.changes != index.changes
    stopped = profiles.stopped(connection, index.changes) if changed else []
    kept = ~np.isin(matches.profiles, stopped)
    kept &= _is_new_to_profile(connection, documents, matches)
    duplicate_of = _resolve_repeats(connection, documents, matches, kept)
    if len(index.owner_names) > 1 and kept.any():
        owners, seqs = index.owners[matches.profiles], documents[0].seq + matches.documents
        kept[kept] = quotas.admit_alerts(connection, owners[kept], seqs[kept])
    duplicate_of = duplicate_of[kept]

    numbers = matches.profiles[kept]
    confidences = confidence(matches.margins[kept], index.sensitivities[numbers])
    confidences[~index.automatic[numbers]] = np.nan
    new = NewAlerts(
        batch=documents,
        index=index,
        first_id=counters.alerts + 1,
        created=now,
        documents=matches.documents[kept],
        profiles=numbers,
        scores=batch.scores[kept],
        confidences=confidences,
        duplicate_of=duplicate_of,
        document_ids=_ids(connection, documents, np.unique(duplicate_of[duplicate_of > 0])),
    )
    columns: dict[str, Ints | Doubles] = {
        "id": new.first_id + np.arange(len(new)),
        "owner": index.owners[numbers],
        "profile": numbers,
        "document": documents[0].seq + new.documents,
        "score": new.scores,
        "confidence": confidences,
        "duplicate_of": duplicate_of,
    }
    append_columns(connection, schema.alerts, columns)
    counters.alerts += len(new)
    return new


def _is_new_to_profile(
    connection: Connection, batch: Sequence[PendingDocument], matches: Matches
) -> Flags:
    """A document that returns to an earlier content alerts only those who subscribed since."""
    repeats = np.array([each.repeats for each in batch])[matches.documents]
    is_new: Flags = repeats == 0
    if numbers := matches.profiles[~is_new].tolist():
        since = profiles.since_of(connection, set(numbers))
        is_new[~is_new] = np.array([since[number] for number in numbers]) >= repeats[~is_new]
    return is_new


def _resolve_repeats(
    connection: Connection, batch: Sequence[PendingDocument], matches: Matches, kept: Flags
) -> Ints:
    """Return each match's `duplicate_of`. Clear `kept` if an older version alerted the profile."""
    duplicate_of = np.zeros(len(kept), np.int64)
    repeated = {each.story for each in batch if each.story != each.seq}
    if not repeated or not len(kept):
        return duplicate_of
    leads = {
        (story.number, profile): lead.version
        for story in stories.load_leads(connection, repeated).values()
        for profile, lead in story.leads.items()
    }
    earlier = (version for each in batch for version in each.stored_versions)
    alerted = alerts.alerted_profiles(connection, earlier)

    in_repeated = np.array([each.story in repeated for each in batch])
    pairs = np.flatnonzero(kept & in_repeated[matches.documents])
    positions, numbers = matches.documents[pairs].tolist(), matches.profiles[pairs].tolist()
    for pair, position, profile in zip(pairs.tolist(), positions, numbers, strict=True):
        document = batch[position]
        if profile in alerted[document.origin]:
            kept[pair] = False
            continue
        alerted[document.origin].add(profile)
        if (lead := leads.setdefault((document.story, profile), document.seq)) != document.seq:
            duplicate_of[pair] = lead
    return duplicate_of


def _ids(connection: Connection, batch: Sequence[PendingDocument], seqs: Ints) -> dict[int, str]:
    if not len(seqs):
        return {}
    d = schema.documents.c
    stored = connection.execute(select(d.seq, d.id).where(among(connection, d.seq, seqs.tolist())))
    return dict(stored.all()) | {each.seq: each.document.id for each in batch}
