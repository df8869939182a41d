"""Alerts as JSON. A document raises dozens, so what they share is encoded once and joined."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import orjson
from aiokafka.partitioner import murmur2
from sqlalchemy import Connection

from filter_service.store import relay

CACHED_PROFILES = 500_000


class AlertValues:
    def __init__(self) -> None:
        self._profiles: dict[int, tuple[bytes, int, bytes]] = {}
        """By number: the key, its hash, and the profile's part of the JSON."""
        self._changes = 0

    def between(
        self, connection: Connection, after: int, last: int, changes: int
    ) -> Iterator[tuple[bytes, int, bytes]]:
        """The key, the key's hash as Kafka's Java client takes it, and the value of each alert."""
        rows = relay.alerts_between(connection, after, last)
        if not rows:
            return
        ids, numbers, seqs, scores, confidences, originals = zip(*rows, strict=True)
        self._load_profiles(connection, set(numbers), changes)
        documents, names = {}, {None: b"null"}
        for row in relay.headlines(connection, {*seqs, *originals} - {None}):
            names[row.seq] = orjson.dumps(row.id)
            if row.listed:
                documents[row.seq] = _members(
                    document_id=row.id,
                    title=row.title,
                    url=row.url,
                    source=row.source,
                    published=row.published and datetime.fromisoformat(row.published),
                    created=datetime.fromtimestamp(row.created, UTC),
                )
        form = b'{"id":%d,%b,%b,"score":%b,"confidence":%b,"duplicate_of":%b}'
        for alert, number, seq, score, confidence, original in zip(
            ids, numbers, seqs, _numbers(scores), _numbers(confidences), originals, strict=True
        ):
            if document := documents.get(seq):
                key, code, profile = self._profiles[number]
                parts = (alert, profile, document, score, confidence, names[original])
                yield key, code, form % parts

    def _load_profiles(self, connection: Connection, numbers: set[int], changes: int) -> None:
        if len(self._profiles) > CACHED_PROFILES:
            self._profiles.clear()
        if self._profiles and changes != self._changes:
            for number in relay.changed_profiles(connection, self._changes):
                self._profiles.pop(number, None)
        self._changes = changes
        if missing := [number for number in numbers if number not in self._profiles]:
            for number, owner, name, metadata in relay.addressees(connection, missing):
                key, kept = name.encode(), orjson.Fragment(metadata or "{}")
                members = _members(owner=owner, profile_id=name, metadata=kept)
                self._profiles[number] = key, murmur2(key) & 0x7FFFFFFF, members


def _members(**members: Any) -> bytes:
    return orjson.dumps(members)[1:-1]


def _numbers(values: tuple[float | None, ...]) -> list[bytes]:
    return orjson.dumps(values)[1:-1].split(b",")
