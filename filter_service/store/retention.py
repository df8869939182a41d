"""What is left of documents that retention has erased: enough never to alert on them again."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from sqlalchemy import (
    Column,
    Connection,
    LargeBinary,
    Row,
    Table,
    delete,
    exists,
    func,
    insert,
    select,
)

from filter_service.engine.epoch import SAMPLE_SIZE, choose_sample
from filter_service.engine.vectors import Ints
from filter_service.store.schema import CONTENT, Serial, alerts, documents, metadata, votes
from filter_service.store.sql import among, append

expired_alerts = Table(
    "expired_alerts",  # a row for each expired version, in place of its alerts
    metadata,
    Column("document", Serial, primary_key=True, autoincrement=False),
    Column("profiles", LargeBinary, nullable=False),  # those alerted, as little-endian uint32
)
Expiring = Row[*tuple[Any, ...]]
"""A version's seq, origin, first_alert and alerts."""

c, d = expired_alerts.c, documents.c


def expirable(
    connection: Connection, after: int, last: int, cutoff: float, sent: int
) -> Sequence[Expiring]:
    """Versions in a range, if their id has no vote, no recent version and no unsent alert."""
    other = documents.alias("other").c
    in_use = (other.created >= cutoff) | (
        (other.alerts > 0) & (other.first_alert + other.alerts - 1 > sent)
    )
    query = select(d.seq, d.origin, d.first_alert, d.alerts).where(
        d.seq > after,
        d.seq <= last,
        ~exists().where(c.document == d.seq),
        ~exists().where(votes.c.origin == d.origin),
        ~exists().where(other.key == d.key, other.origin == d.origin, in_use),
    )
    return connection.execute(query.order_by(d.seq)).all()


def last_before(connection: Connection, cutoff: float) -> int:
    query = select(d.seq).where(d.created < cutoff).order_by(d.seq.desc()).limit(1)
    return connection.scalar(query) or 0


def expire_alerts(connection: Connection, versions: Sequence[Expiring]) -> list[int]:
    """Gives the profile of each alert that was deleted."""
    alerted: dict[int, list[int]] = {version.seq: [] for version in versions}
    first = min(version.first_alert for version in versions)
    end = max(version.first_alert + version.alerts for version in versions)
    theirs = delete(alerts).where(
        alerts.c.id >= first, alerts.c.id < end, among(connection, alerts.c.document, alerted)
    )
    for seq, profile in connection.execute(theirs.returning(alerts.c.document, alerts.c.profile)):
        alerted[seq].append(profile)
    rows = [(seq, np.array(numbers, "<u4").tobytes()) for seq, numbers in alerted.items()]
    append(connection, expired_alerts, rows)
    return [number for numbers in alerted.values() for number in numbers]


def expire_content(connection: Connection, seqs: Iterable[int]) -> None:
    """As withdrawal leaves a row. Deleted and put back, since SQLite frees no page on an update."""
    kept = [column for column in documents.columns if column.name not in CONTENT]
    gone = delete(documents).where(among(connection, d.seq, seqs)).returning(*kept)
    rows = sorted(connection.execute(gone), key=lambda row: row.seq)
    connection.execute(insert(documents), [row._asdict() for row in rows])


def once_alerted(connection: Connection, seqs: Iterable[int]) -> list[tuple[int, int]]:
    """The version and profile of each of these versions' expired alerts."""
    rows = connection.execute(select(expired_alerts).where(among(connection, c.document, seqs)))
    return [(seq, number) for seq, kept in rows for number in np.frombuffer(kept, "<u4").tolist()]


def with_votes(connection: Connection, numbers: Iterable[int]) -> Sequence[int]:
    voters = select(votes.c.profile).where(among(connection, votes.c.profile, numbers))
    return connection.scalars(voters.distinct()).all()


def next_sample(connection: Connection, last: int, current: Ints) -> Ints:
    """Drawn from what has not expired. The current sample, which is kept, fills any shortfall."""
    floor = connection.scalar(select(func.max(c.document))) or 0
    drawn = floor + choose_sample(last - floor)
    return np.concatenate([current[current <= floor][::-1][: SAMPLE_SIZE - len(drawn)], drawn])
