"""Stores the alerts and votes of an import, whose documents and profiles are already there."""

from collections.abc import Mapping, Sequence
from itertools import chain

from sqlalchemy import Connection, insert, select, update

from filter_service.core import alerts, documents, owners, profiles, votes
from filter_service.core.documents import Version
from filter_service.db import schema
from filter_service.db.counters import Counters
from filter_service.db.dialects import append
from filter_service.model.transfer import SavedAlert, SavedVersion

d = schema.documents.c


def restore(
    connection: Connection,
    counters: Counters,
    owner: str,
    batch: Sequence[SavedVersion],
    numbers: Mapping[str, int],
    stored_before: int,
) -> tuple[int, int]:
    """Add and count the alerts and votes that are missing.

    `numbers` maps profile ids to numbers. Versions above `stored_before` came with this batch.
    """
    owner_id = owners.ensure(connection, owner)
    originals = {alert.duplicate_of for saved in batch for alert in saved.alerts}
    ids = {saved.document.id for saved in batch} | {name for name in originals if name}
    stored = documents.versions(connection, ids)
    alerted = alerts.alerted_profiles(connection, chain.from_iterable(stored.values()))

    first_alert, voters = counters.alerts, []
    for saved in batch:
        versions = stored[saved.document.id]
        if versions[-1].erased:
            continue
        content = documents.digest(saved.document.to_json())
        same = (found for found in versions if found.content == content and not found.erased)
        version = next(same, versions[-1])
        missing = {numbers[alert.profile_id]: alert for alert in saved.alerts}
        missing = {n: alert for n, alert in missing.items() if n not in alerted[version.origin]}
        if missing:
            alerted[version.origin].update(missing)
            seq = _row_for_alerts(connection, counters, version, versions[-1], stored_before)
            _add_alerts(connection, counters, owner_id, seq, missing, stored)
        for vote in saved.votes:
            number = numbers[vote.profile_id]
            if not votes.of(connection, [number], [version.origin]):
                votes.cast(connection, number, version, vote.relevant, vote.created.timestamp())
                voters.append(number)
    if voters:
        profiles.touch(connection, counters, set(voters))
    return counters.alerts - first_alert, len(voters)


def _row_for_alerts(
    connection: Connection, counters: Counters, version: Version, current: Version, before: int
) -> int:
    """Return the seq of a new row, or of a copy: a row's alerts must have consecutive ids."""
    if version.seq > before and not connection.scalar(select(d.alerts).where(d.seq == version.seq)):
        return version.seq
    row = connection.execute(select(schema.documents).where(d.seq == current.seq)).mappings().one()
    counters.documents += 1
    connection.execute(insert(schema.documents), {**row, "seq": counters.documents})
    return counters.documents


def _add_alerts(
    connection: Connection,
    counters: Counters,
    owner_id: int,
    seq: int,
    missing: Mapping[int, SavedAlert],
    stored: Mapping[str, list[Version]],
) -> None:
    rows = []
    for alert_id, (number, alert) in enumerate(missing.items(), counters.alerts + 1):
        original = stored.get(alert.duplicate_of or "")
        duplicate_of = original[-1].seq if original else None
        rows.append((alert_id, owner_id, number, seq, alert.score, alert.confidence, duplicate_of))
    append(connection, schema.alerts, rows)
    summary = {
        "first_alert": counters.alerts + 1,
        "alerts": len(rows),
        "fresh_alerts": sum(row[-1] is None for row in rows),
        "created": min(alert.created for alert in missing.values()).timestamp(),
    }
    connection.execute(update(schema.documents).where(d.seq == seq), summary)
    connection.execute(insert(schema.imported), {"document": seq})
    counters.alerts += len(rows)
