"""Shows how the oldest records would be read. It joins no group and changes nothing."""

import asyncio
from dataclasses import asdict
from typing import Any

from aiokafka import AIOKafkaConsumer

from filter_service.errors import InputError
from filter_service.kafka import clients
from filter_service.kafka.records import Feedback, Record, Withdrawal, read_record
from filter_service.settings import Settings


async def dry_run(settings: Settings, limit: int) -> list[dict[str, Any]]:
    """Up to `limit` records of each topic."""
    records: list[Record] = []
    async with clients.reaching(settings):
        await clients.require_topics(settings, [settings.kafka_documents_topic], create=False)
        for topic in (settings.kafka_documents_topic, settings.kafka_feedback_topic):
            async with clients.consuming(settings, group=None) as consumer:
                if topic in await consumer.topics():
                    async with asyncio.timeout(3 * clients.TIMEOUT):
                        records += await _oldest(consumer, topic, limit)
    return [
        {"topic": record.topic, "partition": record.partition, "offset": record.offset}
        | _reading(record, settings)
        for record in records
    ]


async def _oldest(consumer: AIOKafkaConsumer, topic: str, limit: int) -> list[Record]:
    consumer.subscribe([topic])
    while not consumer.assignment():
        await asyncio.sleep(0.05)
    records: list[Record] = []
    for source, end in sorted((await consumer.end_offsets(list(consumer.assignment()))).items()):
        while (wanted := limit - len(records)) and await consumer.position(source) < end:
            polled = await consumer.getmany(source, timeout_ms=200, max_records=wanted)
            records += map(Record.of, polled.get(source, ()))
    return records


def _reading(record: Record, settings: Settings) -> dict[str, Any]:
    try:
        request = read_record(record, settings)
    except InputError as error:
        return {"kind": "dead letter", "reading": {"cause": str(error)}}
    if isinstance(request, Withdrawal):
        return {"kind": "withdrawal", "reading": asdict(request)}
    if isinstance(request, Feedback):
        return {"kind": "vote", "reading": request.model_dump()}
    return {"kind": "document", "reading": request.model_dump(mode="json", exclude_defaults=True)}
