"""What each owner has read: every alert up to a mark, and single stories beyond it."""

from typing import Any

import sqlalchemy as sa

from filter_service.store import owners
from filter_service.store.schema import Serial, metadata
from filter_service.store.sql import among, upsert

read_marks = sa.Table(
    "read_marks",
    metadata,
    sa.Column("owner", Serial, primary_key=True, autoincrement=False),
    sa.Column("alert", sa.BigInteger, nullable=False),
)

read_stories = sa.Table(
    "read_stories",
    metadata,
    sa.Column("owner", sa.BigInteger, primary_key=True),
    sa.Column("story", sa.BigInteger, primary_key=True),
    sa.Column("profile", sa.BigInteger, nullable=False),  # one that brought it
    sa.Index("read_stories_by_profile", "profile"),
    sqlite_with_rowid=False,
)


def mark_of(connection: sa.Connection, owner: int) -> int:
    return connection.scalar(sa.select(read_marks.c.alert).where(read_marks.c.owner == owner)) or 0


def advance_mark(connection: sa.Connection, owner: int, alert: int) -> None:
    statement = upsert(connection, read_marks).values(owner=owner, alert=alert)
    connection.execute(
        statement.on_conflict_do_update(
            index_elements=["owner"], set_={"alert": alert}, where=read_marks.c.alert < alert
        )
    )


def add_stories(connection: sa.Connection, rows: sa.Select[*tuple[Any, ...]]) -> None:
    """`rows` selects an owner, a story and a profile."""
    statement = upsert(connection, read_stories).from_select(list(read_stories.c), rows)
    connection.execute(statement.on_conflict_do_nothing())


def forget_profiles(connection: sa.Connection, numbers: list[int]) -> None:
    theirs = among(connection, read_stories.c.profile, numbers)
    connection.execute(sa.delete(read_stories).where(theirs))


def forget_owner(connection: sa.Connection, owner: str) -> None:
    for table in read_marks, read_stories:
        connection.execute(sa.delete(table).where(table.c.owner == owners.id_of(owner)))
