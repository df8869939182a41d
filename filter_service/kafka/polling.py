"""Bounded batches, drawn evenly from a worker's partitions."""

import heapq
from collections import defaultdict, deque
from operator import attrgetter

from aiokafka import AIOKafkaConsumer, TopicPartition

from filter_service.kafka.records import Record
from filter_service.sources.batches import BATCH_CHARACTERS

STEP = 20
"""Records taken from one partition at a time. Compressed ones can be far larger than a fetch."""


async def poll(consumer: AIOKafkaConsumer, limit: int) -> list[Record]:
    """Poll the partitions round-robin, and merge their records by timestamp.

    Left alone, the client empties one partition before it turns to the next, and documents
    would be weighted by later statistics. It fetches one response a partition ahead and no
    more, which is all the back-pressure that a worker needs.
    """
    taken: dict[TopicPartition, list[Record]] = defaultdict(list)
    count = size = 0

    async def take(*sources: TopicPartition, most: int, wait: int = 0) -> bool:
        nonlocal count, size
        polled = await consumer.getmany(*sources, max_records=most, timeout_ms=wait)
        for source, part in polled.items():
            taken[source] += map(Record.of, part)
            count += len(part)
            size += sum(len(record.value or b"") for record in part)
        return bool(polled)

    turns = deque(consumer.assignment() if await take(most=1, wait=200) else ())
    step = max(1, min(STEP, limit // max(len(turns), 1)))
    while turns and count < limit and size < BATCH_CHARACTERS:
        source = turns.popleft()
        if await take(source, most=min(step, limit - count)):
            turns.append(source)
    return list(heapq.merge(*taken.values(), key=attrgetter("timestamp")))
