"""Vectors made for other settings, which wait here until they can all take over at once."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    LargeBinary,
    Table,
    delete,
    select,
    update,
)

from filter_service.store.schema import documents, has_content, metadata, owners, profiles
from filter_service.store.sql import among, upsert

rebuilt = Table(
    "rebuilt",
    metadata,
    Column("seq", BigInteger, primary_key=True),
    Column("analysis", BigInteger, primary_key=True),  # a hash of the settings that made it
    Column("terms", LargeBinary, nullable=False),
)


def staged(connection: Connection, analysis: int, seqs: Iterable[int]) -> dict[int, bytes]:
    query = select(rebuilt.c.seq, rebuilt.c.terms).where(
        rebuilt.c.analysis == analysis, among(connection, rebuilt.c.seq, seqs)
    )
    return {row.seq: row.terms for row in connection.execute(query)}


def stage(connection: Connection, analysis: int, terms: dict[int, bytes]) -> None:
    """Leaves out what was withdrawn while it was being analysed."""
    kept = select(documents.c.seq).where(among(connection, documents.c.seq, terms), has_content)
    rows = [{"seq": s, "analysis": analysis, "terms": terms[s]} for s in connection.scalars(kept)]
    if rows:
        connection.execute(upsert(connection, rebuilt).on_conflict_do_nothing(), rows)


def erase(connection: Connection, seqs: Iterable[int]) -> None:
    connection.execute(delete(rebuilt).where(among(connection, rebuilt.c.seq, seqs)))


def take_over(connection: Connection, analysis: int) -> None:
    own = (rebuilt.c.seq == documents.c.seq, rebuilt.c.analysis == analysis)
    connection.execute(update(documents).where(*own, has_content).values(terms=rebuilt.c.terms))


def clear(connection: Connection) -> None:
    connection.execute(delete(rebuilt))


def definitions(connection: Connection, after: int, size: int) -> Iterator[Sequence[Any]]:
    """Number, owner's name and definition (None once removed) of profiles changed since."""
    query = (
        select(profiles.c.number, owners.c.name, profiles.c.definition)
        .join_from(profiles, owners, owners.c.id == profiles.c.owner)
        .where(profiles.c.change > after)
    )
    yield from connection.execute(query.execution_options(yield_per=size)).partitions()
