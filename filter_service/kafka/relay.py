"""Follows the stored alerts with a cursor and sends them to their topic, at least once."""

import asyncio
import time
from typing import Any, NamedTuple

from aiokafka import AIOKafkaProducer
from sqlalchemy import Connection, select

from filter_service.db.counters import read_counters
from filter_service.db.database import Database, in_thread
from filter_service.db.dialects import put
from filter_service.db.schema import kafka_relays
from filter_service.kafka import metrics
from filter_service.kafka.alert_values import AlertValues
from filter_service.kafka.clients import RECORD_OVERHEAD
from filter_service.kafka.dead_letters import DeadLetters
from filter_service.kafka.outage import waiting_for_kafka
from filter_service.kafka.records import Record
from filter_service.settings import Settings

PAGE = 20_000

c = kafka_relays.c


class Page(NamedTuple):
    last: int
    batches: list[tuple[int, Any]]
    """Each with its partition, in the order of sending."""
    too_large: list[Record]


class Relay:
    def __init__(
        self, database: Database, settings: Settings, producer: AIOKafkaProducer, dead: DeadLetters
    ) -> None:
        self._database = database
        self._topic = settings.kafka_alerts_topic
        self._limit = settings.kafka_max_record_bytes - RECORD_OVERHEAD
        self._producer = producer
        self._dead = dead
        self._values = AlertValues()

    async def send_page(self) -> bool:
        """Send the next page of alerts, or return False if there are none."""
        partitions = len(await self._producer.partitions_for(self._topic))
        page = await asyncio.to_thread(self._next_page, partitions)
        if page is None:
            return False
        with waiting_for_kafka(f"acknowledge alerts on {self._topic}"):
            receipts = [
                await self._producer.send_batch(batch, self._topic, partition=partition)
                for partition, batch in page.batches
            ]
            await asyncio.gather(*receipts)
        cause = "the alert is larger than kafka_max_record_bytes allows"
        await self._dead.send((record, cause) for record in page.too_large)
        metrics.ALERTS.inc(sum(batch.record_count() for _, batch in page.batches))
        await in_thread(self._database.write, mark_sent, self._topic, page.last)
        return True

    def _next_page(self, partitions: int) -> Page | None:
        with self._database.read() as connection:
            sent, counters = last_sent(connection, self._topic), read_counters(connection)
            metrics.UNSENT_ALERTS.set(counters.alerts - sent)
            if sent >= counters.alerts:
                return None
            page = Page(min(sent + PAGE, counters.alerts), [], [])
            alerts = self._values.between(connection, counters, sent, page.last)
        now = int(time.time() * 1000)
        filling = [self._producer.create_batch() for _ in range(partitions)]
        for key, key_hash, value in alerts:
            partition = key_hash % partitions
            if len(value) > self._limit:
                page.too_large.append(Record(self._topic, partition, -1, now, key, value))
                continue
            while not filling[partition].append(timestamp=now, key=key, value=value):
                page.batches.append((partition, filling[partition]))
                filling[partition] = self._producer.create_batch()
        page.batches.extend(pair for pair in enumerate(filling) if pair[1].record_count())
        return page


def last_sent(connection: Connection, topic: str) -> int:
    return connection.scalar(select(c.sent).where(c.topic == topic)) or 0


def mark_sent(connection: Connection, topic: str, last: int) -> None:
    if last > last_sent(connection, topic):
        put(connection, kafka_relays, topic=topic, sent=last)
