"""What a record from Kafka asks for, and the dead letter for one that cannot be used."""

import base64
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

import orjson
from aiokafka import TopicPartition
from pydantic import BaseModel, ConfigDict, Field, StrictBool

from filter_service.core.documents import digest
from filter_service.errors import InputError
from filter_service.model import ADMIN, Document
from filter_service.model.values import validated
from filter_service.settings import Settings
from filter_service.sources.records import parse_json, read_document

KEY = "$key"
"""The path by which `fields` names a record's key."""

ALREADY_MAPPED = ("filter-service-format", b"document")
"""The header of a record that `fields` must not be applied to."""


class Record(NamedTuple):
    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: tuple[tuple[str, bytes], ...] = ()

    @property
    def source(self) -> TopicPartition:
        return TopicPartition(self.topic, self.partition)

    @property
    def digest(self) -> int:
        return digest(b"%d %b %b" % (self.timestamp, self.key or b"", self.value or b""))

    @classmethod
    def of(cls, consumed: "Record") -> "Record":
        """The part of the client's record that matters here."""
        return cls(*(getattr(consumed, name) for name in cls._fields))


class Feedback(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    owner: str = ADMIN
    profile_id: str = Field(min_length=1)
    document_id: str = Field(min_length=1)
    relevant: StrictBool | None

    @property
    def subject(self) -> int:
        """A hash of what is voted on. A later vote with the same subject replaces this one."""
        return digest(ascii((self.owner, self.profile_id, self.document_id)).encode())


@dataclass(frozen=True)
class Withdrawal:
    document_id: str


Request = Document | Withdrawal | Feedback


def read_record(record: Record, settings: Settings) -> Request:
    """Raises InputError with the cause."""
    if record.topic == settings.kafka_feedback_topic:
        return read_feedback(record)
    fields = {} if ALREADY_MAPPED in record.headers else settings.fields
    if record.value is None:
        if fields.get("id") != KEY:
            raise InputError(f'a tombstone withdraws a document only if fields.id is "{KEY}"')
        return Withdrawal(_key(record))
    parsed = parse_json(record.value)
    if KEY in fields.values() and isinstance(parsed, dict):
        parsed[KEY] = _key(record)
    return read_document(parsed, fields, settings.date_order)


def read_feedback(record: Record) -> Feedback:
    parsed = parse_json(record.value or b"")
    if not isinstance(parsed, dict):
        raise InputError("a vote is a JSON object with profile_id, document_id and relevant")
    return validated(Feedback, parsed)


def dead_letter(record: Record, cause: str, limit: int) -> bytes:
    """JSON of at most `limit` bytes. The record's key and value are cut short if they must be."""
    key, value = record.key, record.value
    while True:
        letter = orjson.dumps(
            {
                "cause": cause[:500].encode(errors="replace").decode(),
                "topic": record.topic,
                "partition": record.partition,
                "offset": record.offset,
                "timestamp": record.timestamp,
                "refused": datetime.now(UTC),
                **_readable("key", key),
                **_readable("value", value),
                "truncated": (key, value) != (record.key, record.value),
            }
        )
        if len(letter) <= limit:
            return letter
        key, value = key and _cut(key, 250), value and _cut(value, len(value) // 2)


def _key(record: Record) -> str:
    if not record.key:
        raise InputError(f'the record has no key, which fields names as "{KEY}"')
    try:
        return record.key.decode()
    except UnicodeDecodeError:
        raise InputError("the record's key is not UTF-8 text") from None


def _readable(name: str, data: bytes | None) -> dict[str, str | None]:
    try:
        return {name: None if data is None else data.decode()}
    except UnicodeDecodeError:
        return {name: None, f"{name}_base64": base64.b64encode(data or b"").decode()}


def _cut(data: bytes, size: int) -> bytes:
    """Back up over UTF-8 continuation bytes, so that text stays text."""
    while 0 < size < len(data) and data[size] & 0xC0 == 0x80:
        size -= 1
    return data[:size]
