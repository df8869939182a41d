"""Stored feeds: their schedule and health, and fingerprints of the entries they have shown."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, or_, select, update

from filter_service.db.dialects import AnyRow, among, append
from filter_service.db.schema import feed_entries, feeds

c, e = feeds.c, feed_entries.c
StoredFeed = AnyRow

REMEMBERED = 2000
"""How many entries a feed remembers beyond those that it shows."""


class Fingerprint(NamedTuple):
    """What an entry is recognised by: hashes, and its date. None where it has no such part."""

    guid: int | None
    link: int | None
    title: int | None
    body: int | None
    published: float | None


class KnownEntry(NamedTuple):
    document_id: str
    fingerprint: Fingerprint
    history: bool
    """Part of the back catalogue, so that its edits alert nobody either."""
    current: bool = True
    """Whether the latest poll showed it."""


def add(connection: Connection, url: str, name: str | None, full_text: bool, now: float) -> bool:
    """False if the address is there already."""
    times = dict.fromkeys(("added", "due", "scheduled"), now)
    counts = dict.fromkeys(("revision", "entries", "failures"), 0)
    row = {"url": url, "first_url": url, "name": name, "full_text": full_text, **times, **counts}
    if by_url(connection, url):
        return False
    connection.execute(insert(feeds).values(row))
    return True


def every(connection: Connection) -> Sequence[StoredFeed]:
    return connection.execute(select(feeds).order_by(c.id)).all()


def by_id(connection: Connection, number: int) -> StoredFeed | None:
    return connection.execute(select(feeds).where(c.id == number)).first()


def by_url(connection: Connection, url: str) -> StoredFeed | None:
    return connection.execute(select(feeds).where(or_(c.url == url, c.first_url == url))).first()


def due(connection: Connection, now: float, limit: int) -> Sequence[StoredFeed]:
    """A feed scheduled in the future is due too: the clock was set back."""
    waiting = or_(c.due <= now, c.scheduled > now + 60)
    query = select(feeds).where(c.due.is_not(None), waiting).order_by(c.due).limit(limit)
    return connection.execute(query).all()


def claim(connection: Connection, feed: StoredFeed, now: float, until: float) -> bool:
    """Put off a due feed while it is fetched. False if another server just did."""
    unclaimed = update(feeds).where(c.id == feed.id, c.due == feed.due)
    return connection.execute(unclaimed.values(due=until, scheduled=now)).rowcount == 1


def advance(connection: Connection, feed: StoredFeed, **values: object) -> bool:
    """Store a poll's outcome. False if the feed was removed, or polled by another, meanwhile."""
    unchanged = update(feeds).where(c.id == feed.id, c.revision == feed.revision)
    return connection.execute(unchanged.values(revision=c.revision + 1, **values)).rowcount == 1


def change(connection: Connection, number: int, **values: object) -> None:
    changed = update(feeds).where(c.id == number)
    connection.execute(changed.values(revision=c.revision + 1, **values))


def remove(connection: Connection, number: int) -> None:
    connection.execute(delete(feeds).where(c.id == number))
    connection.execute(delete(feed_entries).where(e.feed == number))


def known(connection: Connection, number: int) -> list[KnownEntry]:
    """The most recently shown first."""
    query = select(feed_entries).where(e.feed == number).order_by(e.revision.desc(), e.document_id)
    rows = connection.execute(query).all()
    return [
        KnownEntry(
            row.document_id, Fingerprint(*row[2:7]), row.history, row.revision == rows[0].revision
        )
        for row in rows
    ]


def remember(
    connection: Connection,
    feed: StoredFeed,
    shown: Sequence[KnownEntry],
    before: Sequence[KnownEntry],
) -> None:
    """`before` is what `known` gave."""
    ids = {entry.document_id for entry in shown}
    absent = [entry.document_id for entry in before if entry.document_id not in ids]
    stale = among(connection, e.document_id, [*ids, *absent[REMEMBERED:]])
    connection.execute(delete(feed_entries).where(e.feed == feed.id, stale))
    rows = [
        (feed.id, one.document_id, *one.fingerprint, one.history, feed.revision) for one in shown
    ]
    append(connection, feed_entries, rows)
