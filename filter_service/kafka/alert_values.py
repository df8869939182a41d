"""Alerts as JSON. A document raises dozens, so what they share is encoded once and joined."""

from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from itertools import compress
from operator import itemgetter
from typing import Any

import numpy as np
import orjson
from aiokafka.partitioner import murmur2
from sqlalchemy import Connection, func, select

from filter_service.core import profiles
from filter_service.core.alerts import is_imported
from filter_service.db import schema
from filter_service.db.counters import Counters
from filter_service.db.dialects import among, tuples
from filter_service.engine.vectors import Ints

d, p = schema.documents.c, schema.profiles.c

_TEMPLATE = b'{"id":%d,%b,%b,"score":%b,"confidence":%b,"duplicate_of":%b}'


class AlertValues:
    def __init__(self) -> None:
        # By profile number, filled as alerts need them. Arrays cost the garbage collector nothing.
        self._keys = np.empty(0, object)
        self._members = np.empty(0, object)
        self._hashes = np.empty(0, np.int32)
        """As Kafka's Java client hashes a key; -1 until the profile is read."""
        self._changes: int | None = None

    def between(
        self, connection: Connection, counters: Counters, after: int, last: int
    ) -> Iterator[tuple[bytes, int, bytes]]:
        """Return each alert's key, the key's hash and its JSON, unless withdrawn or imported."""
        rows = _alerts_between(connection, after, last)
        ids, profile_numbers, seqs, scores, confidences, originals = (
            list(map(itemgetter(column), rows)) for column in range(6)
        )
        numbers = np.array(profile_numbers, np.int64)
        self._load_profiles(connection, counters, numbers)
        documents, names = _documents(connection, {*seqs, *originals} - {None})
        parts = (
            ids,
            self._members[numbers].tolist(),
            [documents.get(seq, b"") for seq in seqs],
            _numbers(scores),
            _numbers(confidences),
            map(names.get, originals),
        )
        values = map(_TEMPLATE.__mod__, zip(*parts, strict=False))
        keys, hashes = self._keys[numbers].tolist(), self._hashes[numbers].tolist()
        return compress(zip(keys, hashes, values, strict=True), parts[2])

    def _load_profiles(self, connection: Connection, counters: Counters, numbers: Ints) -> None:
        if counters.profiles >= len(self._hashes):
            more = counters.profiles * 5 // 4 + 1 - len(self._hashes)
            self._keys, self._members, self._hashes = (
                np.pad(column, (0, more), constant_values=-1)
                for column in (self._keys, self._members, self._hashes)
            )
        if self._changes is not None and self._changes != counters.changes:
            self._hashes[profiles.changed(connection, counters, self._changes)] = -1
        self._changes = counters.changes
        missing = np.unique(numbers[self._hashes[numbers] < 0]).tolist()
        profile_id = func.coalesce(p.former_name, p.name)
        query = select(p.number, schema.owners.c.name, profile_id, p.metadata).where(
            schema.owners.c.id == p.owner, among(connection, p.number, missing)
        )
        for number, owner, name, metadata in tuples(connection, query):
            kept = orjson.Fragment(metadata or "{}")
            self._members[number] = _members(owner=owner, profile_id=name, metadata=kept)
            self._keys[number] = key = name.encode()
            self._hashes[number] = murmur2(key) & 0x7FFFFFFF


def _alerts_between(connection: Connection, after: int, last: int) -> list[tuple[Any, ...]]:
    """Straight from the driver, and on PostgreSQL in binary, which is far quicker to decode."""
    cursor: Any = connection.connection.cursor()
    with closing(cursor):
        cursor.execute(
            "SELECT id, profile, document, score, confidence, duplicate_of FROM alerts "
            f"WHERE id > {after:d} AND id <= {last:d} ORDER BY id",
            **({} if connection.dialect.name == "sqlite" else {"binary": True}),
        )
        return list(cursor.fetchall())


def _documents(
    connection: Connection, seqs: set[int]
) -> tuple[dict[int, bytes], dict[int | None, bytes]]:
    """The JSON members of those that are neither withdrawn nor imported, and the ids of all."""
    members = {}
    ids: dict[int | None, bytes] = {None: b"null"}
    columns = (d.seq, d.id, d.title, d.url, d.source, d.published, d.created)
    query = select(*columns, schema.is_stored() & ~is_imported).where(
        among(connection, d.seq, seqs)
    )
    for seq, name, title, url, source, published, created, kept in tuples(connection, query):
        ids[seq] = orjson.dumps(name)
        if kept:
            members[seq] = _members(
                document_id=name,
                title=title,
                url=url,
                source=source,
                published=published and datetime.fromisoformat(published),
                created=datetime.fromtimestamp(created, UTC),
            )
    return members, ids


def _members(**members: Any) -> bytes:
    """Encode the members of a JSON object without its braces, so that they can be joined."""
    return orjson.dumps(members)[1:-1]


def _numbers(values: list[float | None]) -> list[bytes]:
    return orjson.dumps(values)[1:-1].split(b",")
