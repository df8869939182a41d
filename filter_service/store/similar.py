"""What a list of similar documents shows."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, Row, exists, select

from filter_service.store.schema import documents, has_content
from filter_service.store.sql import among

c = documents.c
_other = documents.alias().c
_edited = exists().where(_other.key == c.key, _other.origin == c.origin, _other.seq > c.seq)


def headings(connection: Connection, seqs: Iterable[int]) -> dict[int, Row[Any]]:
    """Of the versions that were neither edited nor withdrawn since."""
    query = select(c.seq, c.origin, c.story, c.id, c.title, c.url, c.source, c.published)
    query = query.where(among(connection, c.seq, seqs), has_content, ~_edited)
    return {row.seq: row for row in connection.execute(query.order_by(c.seq))}
