"""Each reader's own epoch: the statistics and sample of their private documents.

The shared statistics count nothing private. They would make every word of a reader's own sources
look rare, so an automatic threshold meets private documents as learned from this epoch instead.
`audiences.count` begins a new one whenever the number of the reader's documents has doubled.
"""

from sqlalchemy import Connection, select

from filter_service.core import audiences, documents
from filter_service.db import schema
from filter_service.db.dialects import among, storable
from filter_service.db.schema import private_streams
from filter_service.engine.epoch import SAMPLE_SIZE, Epoch

c, d, r = private_streams.c, schema.documents.c, schema.readers.c


def numbers(connection: Connection, names: set[str]) -> dict[str, int]:
    """The epochs of those of these readers who have one. Each is the seq at which it began."""
    query = select(c.name, c.epoch).where(among(connection, c.name, names), c.epoch > 0)
    return dict(connection.execute(query).all())


def sampled(connection: Connection, owner: str, number: int) -> list[int]:
    """The owner's latest private documents as of an epoch."""
    own = d.audience.in_(select(r.audience).where(r.name == storable(owner.lower())))
    query = select(d.seq).where(
        schema.is_private, own, audiences.is_visible(owner), d.seq <= number, schema.is_stored()
    )
    return list(connection.scalars(query.order_by(d.seq.desc()).limit(SAMPLE_SIZE)))


def load(connection: Connection, number: int, seqs: list[int]) -> Epoch:
    return Epoch.of(number, *documents.counts(connection, seqs))


def of(connection: Connection, owner: str) -> Epoch | None:
    for number in numbers(connection, {storable(owner.lower())}).values():
        return load(connection, number, sampled(connection, owner, number))
    return None
