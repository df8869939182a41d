"""From matches to alerts: those that are allowed and no repeats, with duplicates marked."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import repeat
from typing import Any

import numpy as np
from sqlalchemy import Connection

from filter_service.core import alert_options, audiences, documents, judged, profiles, quotas
from filter_service.core.publish import candidates, repeats
from filter_service.core.publish.matching import DocumentBatch
from filter_service.core.publish.pending import PendingDocument
from filter_service.core.publish.profile_index import ProfileIndex
from filter_service.db import alert_log
from filter_service.db.alert_log import Records
from filter_service.db.counters import Counters
from filter_service.engine.rows import Matches
from filter_service.engine.vectors import Flags
from filter_service.model import Alert


@dataclass(frozen=True, slots=True)
class NewAlerts:
    """A commit's alerts, grouped by document."""

    batch: Sequence[PendingDocument]
    index: ProfileIndex
    created: datetime
    records: Records
    earlier_ids: dict[int, str]
    """The document ids of the stored versions that `duplicate_of` may name."""

    def __len__(self) -> int:
        return len(self.records)

    def totals(self) -> tuple[list[int], list[int]]:
        """By document, the number of its alerts, and that of the leads among them."""
        positions = self.records.document - self.batch[0].seq
        groups = positions, positions[self.records.leads_profile]
        raised, leads = (np.bincount(group, minlength=len(self.batch)).tolist() for group in groups)
        return raised, leads

    def as_alerts(self, connection: Connection) -> list[Alert]:
        """Build the `Alert` objects a column at a time, since a commit may have 250,000."""
        index, records = self.index, self.records
        positions = records.document - self.batch[0].seq
        ids = self.earlier_ids | {each.seq: each.document.id for each in self.batch}

        def of_document(name: str) -> list[object]:
            values = (getattr(each.document, name) for each in self.batch)
            return list(np.fromiter(values, object)[positions].tolist())

        columns: list[Any] = [
            records.id.tolist(),
            map(index.owner_names.get, records.owner.tolist()),
            index.names[records.profile].tolist(),
            of_document("id"),
            records.score.tolist(),
            records.confidences(),
            *map(of_document, ("title", "url", "source", "published")),
            repeat(self.created),
            profiles.metadata_for_alerts(index.metadata[records.profile].tolist()),
            map(ids.get, records.duplicate_of.tolist()),
            alert_options.chosen_fields(connection, records),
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
    matches, versions = batch.matches, batch.documents
    allowed = _may_see(connection, versions, matches, index)
    if counters.changes != index.changes:  # a profile may have been paused or removed meanwhile
        allowed &= ~np.isin(matches.profiles, profiles.stopped(connection, index.changes))
    judge = judged.present_judge(connection, index.scoring.settings) if index.has_judged else None
    if index.has_judged and not judge:
        allowed &= index.own_margins(matches) >= 0
    first = repeats.is_first(connection, versions, matches, allowed)
    again = repeats.is_again(connection, versions, matches, allowed & ~first)
    kept = first | again
    # Even without a judge, an edit must not alert beside an earlier version that still waits.
    if judge or (counters.due and any(each.stored_versions for each in versions)):
        held = allowed & index.judged[matches.profiles]
        found = _records(batch, index, held, again, now), index.own_margins(matches)[held]
        due = now.timestamp() + (judge.wait if judge else 0)
        candidates.hold(connection, counters, versions, *found, first[held], again[held], due)
        kept &= ~held
    if len(index.owner_names) > 1 and kept.any():
        owners, seqs = index.owners[matches.profiles], versions[0].seq + matches.documents
        kept[kept] = quotas.admit_alerts(connection, owners[kept], seqs[kept])

    new = _records(batch, index, kept, again, now)
    earlier = np.unique(new.story[new.story < versions[0].seq]).tolist()
    leads = alert_log.of_stories(connection, earlier, leads=True)
    alert_log.append(connection, counters, new, leads)
    earlier_ids = documents.ids(connection, np.unique(leads.document).tolist()) if leads else {}
    return NewAlerts(versions, index, now, new, earlier_ids)


def _records(
    batch: DocumentBatch, index: ProfileIndex, kept: Flags, again: Flags, now: datetime
) -> Records:
    matches, versions = batch.matches, batch.documents
    numbers, positions = matches.profiles[kept], matches.documents[kept]
    seqs, stories = versions[0].seq + positions, np.array([each.story for each in versions])
    return Records.of(
        len(numbers),
        profile=numbers,
        owner=index.owners[numbers],
        document=seqs,
        story=np.where(again[kept], seqs, stories[positions]),  # a change is news of its own
        score=batch.scores[kept],
        confidence=index.confidences(numbers, matches.margins[kept]),
        created=now.timestamp(),
    )


def _may_see(
    connection: Connection, batch: Sequence[PendingDocument], matches: Matches, index: ProfileIndex
) -> Flags:
    """For each match, whether the document is visible to the profile's owner."""
    allowed = np.ones(len(matches.profiles), np.bool_)
    of_document = np.array([each.audience for each in batch])
    if not of_document.any():
        return allowed
    pairs = np.flatnonzero(of_document[matches.documents] != audiences.PUBLIC)
    members = audiences.members(connection, of_document.tolist())
    keys = matches.documents[pairs].astype(np.int64) << 32 | index.owners[matches.profiles[pairs]]
    distinct, inverse = np.unique(keys, return_inverse=True)
    may_see = [
        audiences.includes(members[batch[key >> 32].audience], index.owner_names[key & 0xFFFFFFFF])
        for key in distinct.tolist()
    ]
    allowed[pairs] = np.array(may_see, np.bool_)[inverse]
    return allowed
