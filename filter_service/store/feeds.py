"""Feeds, their schedule and health, and the marks of the entries that they have shown."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    Integer,
    Row,
    Table,
    Text,
    delete,
    or_,
    select,
    update,
)

from filter_service.store.schema import Serial, metadata
from filter_service.store.sql import among, append, upsert

feeds = Table(
    "feeds",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("url", Text, nullable=False, unique=True),
    Column("first_url", Text, nullable=False, index=True),  # in document ids, so a move keeps them
    Column("name", Text),  # null until the feed has told its title
    Column("full_text", Boolean, nullable=False),
    Column("added", Double, nullable=False),
    Column("revision", BigInteger, nullable=False),  # rises with each poll that is stored
    Column("due", Double),  # null for a feed that is gone
    Column("scheduled", Double, nullable=False),  # when `due` was set
    Column("etag", Text),
    Column("modified", Text),
    Column("entries", BigInteger, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("last_error", Text),
    Column("last_success", Double),
    Column("last_entry", Double),
    sqlite_autoincrement=True,
)

feed_entries = Table(
    "feed_entries",  # hashes only, so that a withdrawn document leaves no text here
    metadata,
    Column("feed", BigInteger, primary_key=True),
    Column("document_id", Text, primary_key=True),
    *(Column(mark, BigInteger) for mark in ("guid", "link", "title", "body")),
    Column("published", Double),
    Column("history", Boolean, nullable=False),
    Column("revision", BigInteger, nullable=False),  # of the last poll that showed it
    sqlite_with_rowid=False,
)

c, e = feeds.c, feed_entries.c
Stored = Row[*tuple[Any, ...]]

REMEMBERED = 2000
"""How many entries a feed remembers beyond those that it shows."""


class Marks(NamedTuple):
    """What an entry is recognised by: hashes, and its date. None where it has no such part."""

    guid: int | None
    link: int | None
    title: int | None
    body: int | None
    published: float | None


class Known(NamedTuple):
    document_id: str
    marks: Marks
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
    connection.execute(upsert(connection, feeds).values(row).on_conflict_do_nothing())
    return True


def every(connection: Connection) -> Sequence[Stored]:
    return connection.execute(select(feeds).order_by(c.id)).all()


def by_id(connection: Connection, number: int) -> Stored | None:
    return connection.execute(select(feeds).where(c.id == number)).first()


def by_url(connection: Connection, url: str) -> Stored | None:
    return connection.execute(select(feeds).where(or_(c.url == url, c.first_url == url))).first()


def due(connection: Connection, now: float, limit: int) -> Sequence[Stored]:
    """A feed scheduled in the future is due too: the clock was set back."""
    waiting = or_(c.due <= now, c.scheduled > now + 60)
    query = select(feeds).where(c.due.is_not(None), waiting).order_by(c.due).limit(limit)
    return connection.execute(query).all()


def claim(connection: Connection, feed: Stored, now: float, until: float) -> bool:
    """Put off a due feed while it is fetched. False if another server just did."""
    unclaimed = update(feeds).where(c.id == feed.id, c.due == feed.due)
    return connection.execute(unclaimed.values(due=until, scheduled=now)).rowcount == 1


def advance(connection: Connection, feed: Stored, **values: object) -> bool:
    """Store a poll's outcome. False if the feed was removed, or polled by another, meanwhile."""
    unchanged = update(feeds).where(c.id == feed.id, c.revision == feed.revision)
    return connection.execute(unchanged.values(revision=c.revision + 1, **values)).rowcount == 1


def change(connection: Connection, number: int, **values: object) -> None:
    changed = update(feeds).where(c.id == number)
    connection.execute(changed.values(revision=c.revision + 1, **values))


def remove(connection: Connection, number: int) -> None:
    connection.execute(delete(feeds).where(c.id == number))
    connection.execute(delete(feed_entries).where(e.feed == number))


def known(connection: Connection, number: int) -> list[Known]:
    """The most recently shown first."""
    query = select(feed_entries).where(e.feed == number).order_by(e.revision.desc(), e.document_id)
    rows = connection.execute(query).all()
    return [
        Known(row.document_id, Marks(*row[2:7]), row.history, row.revision == rows[0].revision)
        for row in rows
    ]


def remember(
    connection: Connection, feed: Stored, shown: Sequence[Known], before: Sequence[Known]
) -> None:
    """`before` is what `known` gave."""
    ids = {entry.document_id for entry in shown}
    absent = [entry.document_id for entry in before if entry.document_id not in ids]
    stale = among(connection, e.document_id, [*ids, *absent[REMEMBERED:]])
    connection.execute(delete(feed_entries).where(e.feed == feed.id, stale))
    rows = [(feed.id, one.document_id, *one.marks, one.history, feed.revision) for one in shown]
    append(connection, feed_entries, rows)
