"""One owner's rows, read out for an export and written back by an import."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime

from sqlalchemy import Connection, and_, insert, select, union, update

from filter_service.model.transfer import FormerProfile, SavedAlert, SavedVersion, SavedVote
from filter_service.store import alerts as alert_rows
from filter_service.store import documents as document_rows
from filter_service.store import imported, owners
from filter_service.store import profiles as profile_rows
from filter_service.store import votes as vote_rows
from filter_service.store.counters import Counters
from filter_service.store.documents import Version
from filter_service.store.schema import alerts, documents, has_content, profiles, votes
from filter_service.store.sql import among, append

a, d, p, v = alerts.c, documents.c, profiles.c, votes.c

_VERSIONS_AT_ONCE = 50


def former_profiles(connection: Connection, owner: str) -> list[FormerProfile]:
    query = select(p.name, p.metadata).where(
        p.owner == owners.id_of(owner), p.definition.is_(None), p.name.is_not(None)
    )
    return [
        FormerProfile(id=name, metadata=profile_rows.unpack_metadata(metadata))
        for name, metadata in connection.execute(query.order_by(p.name))
    ]


def saved_versions(connection: Connection, owner: str) -> Iterator[SavedVersion]:
    """The versions with an alert or vote of this owner, and those documents' current ones."""
    mine = owners.id_of(owner)
    touched = union(
        select(a.document).where(a.owner == mine),
        select(v.document).join_from(votes, profiles, p.number == v.profile).where(p.owner == mine),
    )
    wanted = set()
    query = select(d.seq, d.id).where(d.seq.in_(touched), has_content)
    for rows in connection.execute(query.execution_options(yield_per=5000)).partitions():
        stored = document_rows.versions(connection, (document_id for _, document_id in rows))
        wanted |= {seq for seq, _ in rows} | {versions[-1].seq for versions in stored.values()}
    seqs = sorted(wanted)
    for start in range(0, len(seqs), _VERSIONS_AT_ONCE):
        yield from _read(connection, owner, seqs[start : start + _VERSIONS_AT_ONCE])


def _read(connection: Connection, owner: str, seqs: list[int]) -> Iterator[SavedVersion]:
    saved = {
        seq: SavedVersion(body) for seq, body in document_rows.bodies(connection, seqs).items()
    }
    original = documents.alias("original")
    chosen = among(connection, d.seq, seqs), p.owner == owners.id_of(owner)
    sent = (
        select(d.seq, p.name, a.score, a.confidence, original.c.id, d.created)
        .join_from(documents, alerts, and_(a.id >= d.first_alert, a.id < d.first_alert + d.alerts))
        .outerjoin(profiles, p.number == a.profile)
        .outerjoin(original, original.c.seq == a.duplicate_of)
    )
    for seq, name, score, confidence, duplicate_of, created in connection.execute(
        sent.where(*chosen).order_by(d.seq, a.id)
    ):
        alert = SavedAlert(
            profile_id=name,
            document_id=saved[seq].document.id,
            score=score,
            confidence=confidence,
            duplicate_of=duplicate_of,
            created=datetime.fromtimestamp(created, UTC),
        )
        saved[seq].alerts.append(alert)
    cast = (
        select(d.seq, p.name, v.relevant, v.created)
        .join_from(documents, votes, and_(v.origin == d.origin, v.document == d.seq))
        .outerjoin(profiles, p.number == v.profile)
    )
    for seq, name, relevant, created in connection.execute(cast.where(*chosen).order_by(p.name)):
        vote = SavedVote(
            profile_id=name,
            document_id=saved[seq].document.id,
            relevant=relevant,
            created=datetime.fromtimestamp(created, UTC),
        )
        saved[seq].votes.append(vote)
    return (saved[seq] for seq in seqs)


def restore(
    connection: Connection,
    counters: Counters,
    owner: str,
    batch: Sequence[SavedVersion],
    numbers: Mapping[str, int],
    stored_before: int,
) -> tuple[int, int]:
    """Add and count the alerts and votes that are missing. The documents are already stored.

    `numbers` has each profile's; versions above `stored_before` came with this batch.
    """
    owner_id = owners.ensure(connection, owner)
    originals = {alert.duplicate_of for saved in batch for alert in saved.alerts}
    ids = {saved.document.id for saved in batch} | {name for name in originals if name}
    stored = document_rows.versions(connection, ids)
    origins = {version.seq: version.origin for found in stored.values() for version in found}
    alerted = defaultdict(set)
    for seq, profile in alert_rows.of_versions(connection, origins):
        alerted[origins[seq]].add(profile)

    first_alert, voters = counters.alerts, []
    for saved in batch:
        versions = stored[saved.document.id]
        if versions[-1].withdrawn:
            continue
        content = document_rows.digest(saved.document.to_json())
        same = (found for found in versions if found.content == content and not found.withdrawn)
        version = next(same, versions[-1])
        missing = {numbers[alert.profile_id]: alert for alert in saved.alerts}
        missing = {n: alert for n, alert in missing.items() if n not in alerted[version.origin]}
        if missing:
            alerted[version.origin].update(missing)
            seq = _own_row(connection, counters, version, versions[-1], stored_before)
            _add_alerts(connection, counters, owner_id, seq, missing, stored)
        for vote in saved.votes:
            number = numbers[vote.profile_id]
            if not vote_rows.of(connection, number, [version.origin]):
                vote_rows.cast(connection, number, version, vote.relevant, vote.created.timestamp())
                voters.append(number)
    if voters:
        profile_rows.touch(connection, counters, set(voters))
    return counters.alerts - first_alert, len(voters)


def _own_row(
    connection: Connection, counters: Counters, version: Version, current: Version, before: int
) -> int:
    """A version's alerts have consecutive ids, so later ones need a copy of the current row."""
    if version.seq > before and not connection.scalar(select(d.alerts).where(d.seq == version.seq)):
        return version.seq
    row = connection.execute(select(documents).where(d.seq == current.seq)).mappings().one()
    counters.documents += 1
    connection.execute(insert(documents), {**row, "seq": counters.documents})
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
    append(connection, alerts, rows)
    summary = {
        "first_alert": counters.alerts + 1,
        "alerts": len(rows),
        "fresh_alerts": sum(row[-1] is None for row in rows),
        "created": min(alert.created for alert in missing.values()).timestamp(),
    }
    connection.execute(update(documents).where(d.seq == seq), summary)
    imported.mark(connection, seq)
    counters.alerts += len(rows)
