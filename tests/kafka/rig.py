"""A set of topics on the test broker, with ways to fill them, read them and run workers on them."""

import asyncio
import os
import secrets
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import orjson
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient

from filter_service import FilterService, Settings
from filter_service.db.counters import read_counters
from filter_service.kafka import clients, offsets, relay
from filter_service.kafka.worker import Worker
from tests.servers.process import wait_until

COMMAND = [sys.executable, "-c", "from filter_service.cli import main; main()"]


class Rig:
    def __init__(self, kafka, database, **options):
        name = secrets.token_hex(4)
        self.kafka, self.database = kafka, str(database)
        self.documents, self.feedback, self.alerts, self.dead_letters = (
            f"{name}.{topic}" for topic in ("documents", "feedback", "alerts", "dead-letters")
        )
        self.options = {
            "kafka_brokers": kafka.brokers,
            "kafka_group": name,
            "kafka_documents_topic": self.documents,
            "kafka_feedback_topic": self.feedback,
            "kafka_alerts_topic": self.alerts,
            "kafka_dead_letters_topic": self.dead_letters,
            "kafka_partitions": 2,
            **options,
        }
        self._running = None
        self.service = FilterService.open(self.database, self.settings())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.service.close()

    def settings(self, **options):
        return Settings(**self.options | options)

    def create_topics(self):
        settings = self.settings()
        asyncio.run(clients.require_topics(settings, settings.kafka_topics, create=True))

    def admin(self, action):
        async def run():
            client = AIOKafkaAdminClient(bootstrap_servers=self.kafka.brokers)
            try:
                await client.start()
                return await action(client)
            finally:
                await client.close()

        return asyncio.run(run())

    def send(self, topic, *values, key=None, partition=0, **options):
        """Dictionaries go as JSON. With `partition=None`, those with an id are keyed by it."""

        async def run():
            async with AIOKafkaProducer(bootstrap_servers=self.kafka.brokers, **options) as client:
                receipts = []
                for value in values:
                    own_key = key if partition is not None else value["id"].encode()
                    data = orjson.dumps(value) if isinstance(value, dict) else value
                    receipts.append(await client.send(topic, data, own_key, partition))
                await asyncio.gather(*receipts)

        options |= {"enable_idempotence": True, "max_request_size": 1 << 20}
        asyncio.run(run())

    def vote(self, profile_id, document_id, relevant, **more):
        vote = {"profile_id": profile_id, "document_id": document_id, "relevant": relevant}
        self.send(self.feedback, vote | more)

    def ends(self, topic):
        async def run():
            async with AIOKafkaConsumer(bootstrap_servers=self.kafka.brokers) as consumer:
                return await consumer.end_offsets(self._partitions(topic))

        return asyncio.run(run())

    def read(self, topic):
        """Every record on the topic."""

        async def run():
            records = []
            async with AIOKafkaConsumer(
                bootstrap_servers=self.kafka.brokers,
                auto_offset_reset="earliest",
                fetch_max_wait_ms=20,
            ) as consumer:
                consumer.assign(self._partitions(topic))
                for source, end in ends.items():
                    while await consumer.position(source) < end:
                        records += (await consumer.getmany(source, timeout_ms=50)).get(source, [])
            return records

        ends = self.ends(topic)
        return asyncio.run(run())

    def values(self, topic):
        return [orjson.loads(record.value) for record in self.read(topic)]

    def stored_offsets(self, group=None):
        with self.service.database.read() as connection:
            found = offsets.of_topics(connection, [self.documents, self.feedback])
        mine = (one for one in found if one.group == (group or self.options["kafka_group"]))
        return {TopicPartition(one.topic, one.partition): one.offset for one in mine}

    def unsent_alerts(self):
        with self.service.database.read() as connection:
            return read_counters(connection).alerts - relay.last_sent(connection, self.alerts)

    def settle(self, group=None, seconds=120):
        """Wait until every record is stored and every alert is sent."""
        ends = self.ends(self.documents) | self.ends(self.feedback)

        def settled():
            if self._running and self._running.done():
                self._running.result()
            stored = self.stored_offsets(group)
            caught_up = all(stored.get(source, 0) == end for source, end in ends.items())
            return caught_up and not self.unsent_alerts()

        wait_until(settled, "the workers to catch up", seconds, interval=0.05)

    @contextmanager
    def worker(self, history=False, **options):
        """A worker on a thread. What it raises is raised here."""
        worker = Worker(
            lambda: FilterService.open(self.database, self.settings(**options)), history=history
        )
        stop = asyncio.Event()
        runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        with runner, ThreadPoolExecutor(1) as thread:
            loop = runner.get_loop()
            running = self._running = thread.submit(runner.run, worker.run(stop))
            try:
                yield running
            finally:
                loop.call_soon_threadsafe(stop.set)
                self._running = None
                running.result()

    def work(self, **options):
        """Run a worker until it has caught up."""
        with self.worker(**options):
            self.settle(options.get("kafka_group"))

    def environment(self, **options):
        variables = {
            f"FILTER_SERVICE_{name.upper()}": (
                orjson.dumps(value).decode() if isinstance(value, dict) else str(value)
            )
            for name, value in (self.options | {"db": self.database} | options).items()
        }
        return os.environ | variables | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

    def run(self, *arguments, stdin=None, **options):
        return subprocess.run(
            [*COMMAND, *map(str, arguments)],
            input=stdin,
            env=self.environment(**options),
            capture_output=True,
            text=True,
            timeout=300,
        )

    def tool(self, name, *arguments, stdin=None):
        """The output of one of Kafka's own command-line tools."""
        main = f"org.apache.kafka.tools.{name}"
        command = self.kafka.java(main, "--bootstrap-server", self.kafka.brokers, *arguments)
        return subprocess.run(
            command, input=stdin, stdout=subprocess.PIPE, encoding="utf-8", check=True, timeout=300
        ).stdout

    @contextmanager
    def process(self, log, *arguments, **options):
        with log.open("ab") as output:
            process = subprocess.Popen(
                [*COMMAND, *map(str, arguments)],
                env=self.environment(**options),
                stdout=output,
                stderr=output,
            )
        try:
            yield process
        finally:
            process.send_signal(signal.SIGKILL)
            process.wait()

    def _partitions(self, topic):
        return [TopicPartition(topic, n) for n in range(self.options["kafka_partitions"])]
