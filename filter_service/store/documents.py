"""Documents and their versions."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import xxhash
from sqlalchemy import Connection, Row, select, update

from filter_service.engine.vectors import Ints, Vectors
from filter_service.errors import NotFoundError
from filter_service.model import Document
from filter_service.store.schema import CONTENT, documents, has_content
from filter_service.store.sql import among

c = documents.c


class Version(NamedTuple):
    seq: int
    content: int
    origin: int
    story: int
    withdrawn: bool


def digest(data: bytes) -> int:
    """A hash that fits a signed 64-bit column."""
    return xxhash.xxh3_64_intdigest(data) - (1 << 63)


def key_of(document_id: str) -> int:
    return digest(document_id.encode(errors="surrogatepass"))


def versions(connection: Connection, ids: Iterable[str]) -> dict[str, list[Version]]:
    """The stored versions of each id that has any, oldest first."""
    query = select(c.id, c.seq, c.content, c.origin, c.story, ~has_content).where(
        among(connection, c.key, map(key_of, ids))
    )
    found: dict[str, list[Version]] = {}
    for document_id, *version in sorted(connection.execute(query)):
        found.setdefault(document_id, []).append(Version(*version))
    return found


def current(connection: Connection, document_id: str) -> Version:
    stored = versions(connection, [document_id]).get(document_id)
    if not stored:
        raise NotFoundError(f"no document has the id {document_id!r}")
    if stored[-1].withdrawn:
        raise NotFoundError(f"the document {document_id!r} was withdrawn or has expired")
    return stored[-1]


def bodies(connection: Connection, seqs: Iterable[int]) -> dict[int, Document]:
    """Withdrawn versions are left out, here and below."""
    query = select(c.seq, c.body).where(among(connection, c.seq, seqs), has_content)
    return {seq: Document.from_json(body) for seq, body in connection.execute(query)}


def counts(connection: Connection, seqs: Iterable[int]) -> tuple[Ints, Vectors]:
    """The versions' seqs, ascending, and their term counts."""
    query = select(c.seq, c.terms).where(among(connection, c.seq, seqs), has_content)
    rows = connection.execute(query.order_by(c.seq)).all()
    return np.array([row[0] for row in rows], np.int64), Vectors.unpack([row[1] for row in rows])


def first_versions(connection: Connection, seqs: Iterable[int]) -> list[int]:
    query = select(c.seq).where(among(connection, c.seq, seqs), c.origin == c.seq, has_content)
    return sorted(connection.scalars(query))


def counted_after(connection: Connection, seq: int) -> Iterator[Vectors]:
    """The term counts of the first versions that came later, in batches."""
    query = select(c.terms).where(c.seq > seq, c.origin == c.seq, has_content)
    for batch in connection.scalars(query.execution_options(yield_per=4096)).partitions():
        yield Vectors.unpack(batch)


def sketches_after(connection: Connection, seq: int) -> list[tuple[int, bytes]]:
    query = select(c.seq, c.sketch).where(c.seq > seq, has_content).order_by(c.seq)
    return [(seq, sketch) for seq, sketch in connection.execute(query)]


def stories(connection: Connection, seqs: Iterable[int]) -> dict[int, int]:
    query = select(c.seq, c.story).where(among(connection, c.seq, seqs))
    return dict(connection.execute(query).all())


def latest(connection: Connection, limit: int) -> list[Row[Any]]:
    """The current versions among the newest rows, oldest first, with all but their bodies."""
    columns = (c.seq, c.origin, c.story, c.id, c.created, c.title, c.url, c.source, c.published)
    query = select(*columns, c.terms).where(has_content).order_by(c.seq.desc()).limit(limit)
    rows = connection.execute(query).all()
    return sorted({row[1]: row for row in reversed(rows)}.values(), key=lambda row: row[0])


def erase(connection: Connection, seqs: Iterable[int]) -> None:
    """The rows stay, with their hashes, so that a replay cannot bring the content back."""
    erased = update(documents).where(among(connection, c.seq, seqs))
    connection.execute(erased.values(dict.fromkeys(CONTENT)))
