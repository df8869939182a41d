"""One membership of the consumer group, from joining until a stop or the loss of the brokers."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from aiokafka import ConsumerRebalanceListener, TopicPartition, errors

from filter_service.core import FilterService
from filter_service.db.database import ConflictError
from filter_service.errors import UnavailableError
from filter_service.kafka import metrics
from filter_service.kafka.clients import TIMEOUT, Clients, longest_request
from filter_service.kafka.dead_letters import DeadLetters
from filter_service.kafka.early_votes import EarlyVotes
from filter_service.kafka.effects import Effects
from filter_service.kafka.offsets import OffsetStore
from filter_service.kafka.outage import Outage, pause, waiting_for_kafka
from filter_service.kafka.polling import poll
from filter_service.kafka.relay import ALL, Relay

log = logging.getLogger(__name__)


class Member(ConsumerRebalanceListener):  # type: ignore[misc]
    """A rebalance needs no flush: a batch that another worker has stored fails to commit."""

    def __init__(self, service: FilterService, kafka: Clients) -> None:
        self._database, self._settings = service.database, service.settings
        self._consumer, self._inspector = kafka.consumer, kafka.inspector
        dead = DeadLetters(kafka.producer, self._settings)
        self._offsets = OffsetStore(self._database, self._settings.kafka_group, kafka.inspector)
        self._effects = Effects(service, self._offsets, dead)
        self._relay = Relay(self._database, self._settings, kafka.producer, dead)
        self._early_votes = EarlyVotes(service, kafka, dead)
        self._outage = Outage("database")
        self._failing: set[object] = set()
        self._committed: dict[TopicPartition, int] = {}
        self._partitions: frozenset[TopicPartition] = frozenset()
        self._generation = 0
        """Rises with each rebalance."""
        self._positioned_for: int | None = None
        """The generation in which the consumer is known to stand at the stored offsets."""
        self._consumed = asyncio.Event()

    def on_partitions_revoked(self, revoked: object) -> None:
        self._partitions = frozenset()
        self._generation += 1

    def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        self._partitions = frozenset(assigned)
        self._generation += 1
        names = (f"{topic}:{partition}" for topic, partition in sorted(assigned))
        log.info("assigned %s", " ".join(names) or "no partition; this worker is a spare")

    async def run(self, stop: asyncio.Event) -> None:
        topics = [self._settings.kafka_documents_topic, self._settings.kafka_feedback_topic]
        self._consumer.subscribe(topics, listener=self)
        steps = self._consume, self._send_alerts, self._resolve_votes, self._monitor, self._commit
        loops = [asyncio.create_task(self._repeat(step, stop)) for step in steps]
        try:
            await asyncio.gather(*loops)
        finally:
            for loop in loops:
                loop.cancel()
            await asyncio.wait(loops)
        with suppress(UnavailableError, TimeoutError):  # what is left goes at the next start
            async with asyncio.timeout(TIMEOUT):
                await self._commit()
                while await self._relay_page():
                    pass

    async def _repeat(self, step: Callable[[], Awaitable[float]], stop: asyncio.Event) -> None:
        """Run a step until the stop. It returns the seconds to wait before its next run."""
        while not stop.is_set():
            try:
                seconds = await step()
                self._failing.discard(step)
                if not self._failing:
                    self._outage.end()
            except UnavailableError as error:
                self._failing.add(step)
                seconds = self._outage.note(error)
            if seconds:
                await pause(seconds, stop)

    @property
    def _is_leader(self) -> bool:
        """The holder of partition 0 does the work for the whole group, which saves an election."""
        return TopicPartition(self._settings.kafka_documents_topic, 0) in self._partitions

    async def _relay_page(self) -> bool:
        topic = self._settings.kafka_documents_topic
        count = len(self._consumer.partitions_for_topic(topic) or [0])
        shards = [each for each in ALL if TopicPartition(topic, each % count) in self._partitions]
        return bool(
            shards and self._settings.kafka_send_alerts and await self._relay.send_page(shards)
        )

    async def _consume(self) -> float:
        """Apply one batch. Unless that succeeds, the next call seeks to the stored offsets."""
        generation, positioned_for = self._generation, self._positioned_for
        self._positioned_for = None
        lost = (errors.NoOffsetForPartitionError, errors.OffsetOutOfRangeError)
        with suppress(ConflictError, *lost):
            if positioned_for != generation:
                starts = await self._offsets.load(self._partitions)
                if generation != self._generation:
                    return 0
                for source, offset in starts.items():
                    self._consumer.seek(source, offset)
            with waiting_for_kafka("assign partitions", longest_request(self._settings)):
                records = await poll(self._consumer, self._settings.kafka_batch_size)
            if generation == self._generation:
                ends = {one: await self._consumer.position(one) for one in self._partitions}
                await self._effects.apply(records, ends)
                self._positioned_for = generation
                if records:
                    self._consumed.set()
                for record in records:
                    metrics.RECORDS.labels(record.topic).inc()
        return 0

    async def _send_alerts(self) -> float:
        self._consumed.clear()
        if not await self._relay_page():
            await pause(0.2, self._consumed)  # other processes' alerts are found by polling
        return 0

    async def _resolve_votes(self) -> float:
        if self._is_leader:
            await self._early_votes.resolve()
        return 0.5

    async def _monitor(self) -> float:
        ends = await self._inspector.end_offsets(list(self._partitions)) if self._partitions else {}
        metrics.LAG.clear()
        for source, position in self._offsets.stored.items():
            if source in ends:
                metrics.LAG.labels(*source).set(max(ends[source] - position.offset, 0))
        if not self._is_leader:
            metrics.UNSENT_ALERTS.set(0)
            metrics.WAITING_VOTES.set(0)
        if await asyncio.to_thread(self._database.end_stalled_writers):
            log.warning("ended the database session of a process that froze while writing")
        return 1

    async def _commit(self) -> float:
        """Show Kafka's lag monitors the stored offsets. No other step waits for this."""
        stored = self._offsets.stored
        reached = {one: stored[one].offset for one in self._partitions if one in stored}
        if reached and reached != self._committed:
            with suppress(errors.CommitFailedError, errors.IllegalStateError):
                with waiting_for_kafka("store the group's offsets"):
                    await self._consumer.commit(reached)
                self._committed = reached
        return 1
