"""Stored documents. Each version of a document is a row, numbered by its `seq`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np
import xxhash
from sqlalchemy import Connection, exists, select

from filter_service.core.audiences import PUBLIC, is_visible
from filter_service.db.dialects import among, append, tuples
from filter_service.db.schema import DocumentState, documents, is_private, is_stored
from filter_service.engine.vectors import Ints, Vectors
from filter_service.errors import NotFoundError
from filter_service.model import Document
from filter_service.preemption import preemption_point

c = documents.c
_is_counted = (c.origin == c.seq) & (c.audience == PUBLIC) & is_stored()
"""All profiles are learned from the statistics and their sample, so nothing private is in them."""


class Version(NamedTuple):
    seq: int
    content: int
    """A hash of the body."""
    origin: int
    """The seq of the id's first version."""
    story: int
    state: int
    arrival: int | None
    audience: int

    @property
    def erased(self) -> bool:
        return self.state != DocumentState.STORED


class Heading(NamedTuple):
    """What a list shows of a version."""

    seq: int
    origin: int
    story: int
    id: str
    created: float
    title: str | None
    url: str | None
    source: str | None
    published: str | None

    @property
    def time(self) -> float:
        """Its own date, or else its arrival."""
        return (
            datetime.fromisoformat(self.published).timestamp() if self.published else self.created
        )


def digest(data: bytes) -> int:
    """A hash that fits a signed 64-bit column."""
    return xxhash.xxh3_64_intdigest(data) - (1 << 63)


def key_of(document_id: str) -> int:
    return digest(document_id.encode(errors="surrogatepass"))


def add(connection: Connection, columns: Mapping[str, Iterable[object]]) -> None:
    """The shortest column says how many rows there are."""
    append(connection, documents, zip(*(columns[each.name] for each in c), strict=False))


def versions(
    connection: Connection, ids: Iterable[str], owner: str | None = None
) -> dict[str, list[Version]]:
    """Map each id that the owner may see to its versions, oldest first, including erased ones."""
    query = select(c.id, *c[Version._fields], is_visible(owner))
    found: dict[str, list[Version]] = {}
    rows = sorted(connection.execute(query.where(among(connection, c.key, map(key_of, ids)))))
    visible = {row[0]: row[-1] for row in rows}  # the last version decides
    for document_id, *version, _ in rows:
        if visible[document_id]:
            found.setdefault(document_id, []).append(Version(*version))
    return found


def versions_of(connection: Connection, document_id: str, owner: str | None) -> list[Version]:
    if found := versions(connection, [document_id], owner).get(document_id):
        return found
    raise NotFoundError(f"no document has the id {document_id!r}")


def current(connection: Connection, document_id: str, owner: str | None) -> Version:
    version = versions_of(connection, document_id, owner)[-1]
    if version.erased:
        fate = "was withdrawn" if version.state == DocumentState.WITHDRAWN else "has expired"
        raise NotFoundError(f"the document {document_id!r} {fate}")
    return version


def current_bodies(
    connection: Connection, ids: Iterable[str], owner: str | None
) -> dict[str, Document]:
    """Return each id's latest version. Like the functions below, it leaves erased ones out."""
    seqs = [found[-1].seq for found in versions(connection, ids, owner).values()]
    return {document.id: document for document in bodies(connection, seqs).values()}


def bodies(connection: Connection, seqs: Iterable[int]) -> dict[int, Document]:
    query = select(c.seq, c.body).where(among(connection, c.seq, seqs), is_stored())
    return {seq: Document.from_json(stored) for seq, stored in connection.execute(query)}


def body(connection: Connection, seq: int) -> Document:
    return bodies(connection, [seq])[seq]


def counts(connection: Connection, seqs: Iterable[int]) -> tuple[Ints, Vectors]:
    """The versions' seqs, ascending, and their term counts."""
    query = select(c.seq, c.terms).where(among(connection, c.seq, seqs), is_stored())
    rows = tuples(connection, query.order_by(c.seq))
    return np.array([row[0] for row in rows], np.int64), Vectors.unpack([row[1] for row in rows])


def ids(connection: Connection, seqs: Iterable[int]) -> dict[int, str]:
    """Erased versions too."""
    return dict(tuples(connection, select(c.seq, c.id).where(among(connection, c.seq, seqs))))


def arrivals(connection: Connection, seqs: Sequence[int]) -> list[float]:
    """The Unix time at which each of these versions arrived."""
    query = select(c.seq, c.created).where(among(connection, c.seq, seqs))
    found = dict(tuples(connection, query))
    return [found[seq] for seq in seqs]


def origins(connection: Connection, seqs: Ints) -> Ints:
    """The origin of each of these versions, erased or not."""
    query = select(c.seq, c.origin).where(among(connection, c.seq, np.unique(seqs).tolist()))
    edits = tuples(connection, query.where(c.origin != c.seq).order_by(c.seq))
    later, firsts = np.array(edits, np.int64).reshape(-1, 2).T
    found, is_edit = seqs.copy(), np.isin(seqs, later)
    found[is_edit] = firsts[np.searchsorted(later, seqs[is_edit])]
    return found


def counted(connection: Connection, seqs: Iterable[int]) -> list[int]:
    """Those that count in the statistics: the first versions of public documents."""
    query = select(c.seq).where(among(connection, c.seq, seqs), _is_counted)
    return sorted(seq for (seq,) in tuples(connection, query))


def private(connection: Connection, seqs: Iterable[int] | None = None) -> Ints:
    """Those of these versions, or of all, that are not public."""
    chosen = is_private if seqs is None else among(connection, c.seq, seqs) & (c.audience != PUBLIC)
    return np.array(tuples(connection, select(c.seq).where(chosen)), np.int64).ravel()


def counted_after(connection: Connection, seq: int) -> Iterator[Vectors]:
    """Yield the term counts after a seq, in batches, of the versions that are `counted`."""
    query = select(c.terms).where(c.seq > seq, _is_counted)
    for batch in connection.scalars(query.execution_options(yield_per=4096)).partitions():
        yield Vectors.unpack(batch)


def headings(connection: Connection, seqs: Iterable[int], owner: str | None) -> dict[int, Heading]:
    """Only of those versions that are still the latest, and that the owner may see."""
    later = documents.alias().c
    replaced = exists().where(later.key == c.key, later.origin == c.origin, later.seq > c.seq)
    query = select(*c[Heading._fields]).where(among(connection, c.seq, seqs), is_stored())
    rows = connection.execute(query.where(is_visible(owner), ~replaced).order_by(c.seq))
    return {row.seq: Heading._make(row) for row in rows}


def latest(connection: Connection, limit: int, owner: str) -> tuple[list[Heading], list[bytes]]:
    """The headings and term counts of the current versions among the newest rows, oldest first."""
    query = select(c.terms, *c[Heading._fields]).where(is_stored(), is_visible(owner))
    query = query.order_by(c.seq.desc())
    rows, terms, origins = [], [], set()
    with connection.execute(query.limit(limit).execution_options(yield_per=250)) as result:
        for part in result.partitions():
            preemption_point()
            for row in part:
                heading = Heading._make(row[1:])
                if heading.origin not in origins:
                    origins.add(heading.origin)
                    rows.append(heading)
                    terms.append(row[0])
    return rows[::-1], terms[::-1]
