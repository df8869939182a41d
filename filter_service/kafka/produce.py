"""Puts documents on the documents topic."""

import asyncio
from collections.abc import Callable, Iterator

from filter_service.kafka import clients
from filter_service.kafka.records import ALREADY_MAPPED
from filter_service.model import Document
from filter_service.settings import Settings


async def produce(
    batches: Iterator[list[Document]], settings: Settings, refuse: Callable[[str, str], None]
) -> int:
    """Send documents and count them. The key is the id, so that versions stay in order."""
    topic, limit = settings.kafka_documents_topic, settings.kafka_max_record_bytes
    sent = 0
    async with clients.reaching(settings):
        await clients.require_topics(settings, [topic], create=settings.kafka_create_topics)
        async with clients.producing(settings) as producer:
            # Reading may wait on a pipe, and does so only while nothing is in flight.
            for batch in batches:
                receipts = []
                for document in batch:
                    key, value = document.id.encode(), document.to_json()
                    if len(key) + len(value) + clients.RECORD_OVERHEAD > limit:
                        cause = f"{len(value):,} bytes is more than kafka_max_record_bytes allows"
                        refuse(f"document {document.id}", cause)
                        continue
                    receipt = await producer.send(topic, value, key, headers=[ALREADY_MAPPED])
                    receipts.append(receipt)
                async with asyncio.timeout(6 * clients.TIMEOUT):
                    sent += len(await asyncio.gather(*receipts))
    return sent
