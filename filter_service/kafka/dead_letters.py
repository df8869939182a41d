"""The topic for records that cannot be used."""

import asyncio
import logging
from collections.abc import Iterable

from aiokafka import AIOKafkaProducer

from filter_service.kafka import metrics
from filter_service.kafka.clients import RECORD_OVERHEAD
from filter_service.kafka.outage import waiting_for_kafka
from filter_service.kafka.records import Record, dead_letter
from filter_service.settings import Settings

log = logging.getLogger(__name__)


class DeadLetters:
    def __init__(self, producer: AIOKafkaProducer, settings: Settings) -> None:
        self._producer = producer
        self._topic = settings.kafka_dead_letters_topic
        self._limit = settings.kafka_max_record_bytes - RECORD_OVERHEAD

    async def send(self, refused: Iterable[tuple[Record, str]]) -> None:
        """Send records with their causes, and wait for the broker. The key identifies a repeat."""
        receipts = []
        for record, cause in refused:
            origin = f"{record.topic}:{record.partition}:{record.offset}"
            log.warning("dead letter from %s: %.500s", origin, cause)
            letter = dead_letter(record, cause, self._limit)
            receipts.append(await self._producer.send(self._topic, letter, origin.encode()))
            metrics.DEAD_LETTERS.labels(record.topic).inc()
        with waiting_for_kafka(f"acknowledge dead letters on {self._topic}"):
            await asyncio.gather(*receipts)
