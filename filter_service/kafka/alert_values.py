"""Alerts as JSON. A document raises dozens, so what they share is encoded once and joined."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import compress
from operator import itemgetter
from typing import Any

import numpy as np
import orjson
from aiokafka.partitioner import murmur2
from sqlalchemy import Connection

from filter_service.engine.vectors import Ints
from filter_service.store import relay
from filter_service.store.counters import Counters

_FORM = b'{"id":%d,%b,%b,"score":%b,"confidence":%b,"duplicate_of":%b}'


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
        """Each alert's key, the key's hash, and its value."""
        rows = relay.alerts_between(connection, after, last)
        ids, profiles, seqs, scores, confidences, originals = (
            list(map(itemgetter(column), rows)) for column in range(6)
        )
        numbers = np.array(profiles, np.int64)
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
        values = map(_FORM.__mod__, zip(*parts, strict=False))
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
            self._hashes[list(relay.changed_profiles(connection, self._changes))] = -1
        self._changes = counters.changes
        missing = np.unique(numbers[self._hashes[numbers] < 0]).tolist()
        for number, owner, name, metadata in relay.addressees(connection, missing):
            kept = orjson.Fragment(metadata or "{}")
            self._members[number] = _members(owner=owner, profile_id=name, metadata=kept)
            self._keys[number] = key = name.encode()
            self._hashes[number] = murmur2(key) & 0x7FFFFFFF


def _documents(
    connection: Connection, seqs: set[int]
) -> tuple[dict[int, bytes], dict[int | None, bytes]]:
    """The JSON members of those that are neither withdrawn nor imported, and the ids of all."""
    members = {}
    ids: dict[int | None, bytes] = {None: b"null"}
    for seq, name, title, url, source, published, created, kept in relay.headlines(
        connection, seqs
    ):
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
    return orjson.dumps(members)[1:-1]


def _numbers(values: list[float | None]) -> list[bytes]:
    return orjson.dumps(values)[1:-1].split(b",")
