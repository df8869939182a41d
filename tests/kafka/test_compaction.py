"""A compacted topic that transactional producers write to."""

import asyncio
import struct
from contextlib import suppress

import orjson
from aiokafka import AIOKafkaProducer
from aiokafka.admin import NewTopic

from filter_service import Profile
from filter_service.kafka.dry_run import dry_run
from tests.kafka.rig import Rig
from tests.servers.process import wait_until

EAGER = {
    "cleanup.policy": "compact",
    "segment.ms": "100",
    "delete.retention.ms": "0",
    "min.cleanable.dirty.ratio": "0",
}


def transact(rig, producer_id, *names, end="commit"):
    """One left open is aborted when its producer comes again. The cleaner keeps that marker."""

    async def run():
        options = {"bootstrap_servers": rig.kafka.brokers, "transactional_id": producer_id}
        async with AIOKafkaProducer(**options) as producer:
            await producer.begin_transaction()
            for name in names:
                value = orjson.dumps({"id": name, "text": f"oil {name}"})
                await producer.send_and_wait(rig.documents, value, name.encode(), partition=0)
            if end:
                await getattr(producer, f"{end}_transaction")()

    asyncio.run(run())


def empty_control_batches(rig):
    """Count them in the broker's files, by each batch's attributes and number of records."""
    found = 0
    for segment in rig.kafka.folder.glob(f"data/{rig.documents}-0/*.log"):
        with suppress(FileNotFoundError, struct.error):  # the broker is at work
            content, at = segment.read_bytes(), 0
            while at < len(content):
                length, attributes, records = struct.unpack_from(">8xi9xh34xi", content, at)
                found += bool(attributes & 0x20 and not records)
                at += 12 + length
    return found


def test_empty_control_batches_are_passed(kafka, postgres_url, caplog):
    def put(*names, partition=0):
        for name in names:
            document = {"id": name, "text": f"oil {name}"}
            rig.send(rig.documents, document, key=name.encode(), partition=partition)

    with Rig(kafka, postgres_url) as rig:
        topic = NewTopic(rig.documents, 2, 1, topic_configs=EAGER)
        rig.admin(lambda admin: admin.create_topics([topic]))
        rig.create_topics()
        rig.service.subscribe(Profile(id="oil", rule="oil"))
        for producer_id, before in [("first", ""), ("second", "abc"), ("third", "de")]:
            put(*before)
            transact(rig, producer_id, "never", end=None)
            transact(rig, producer_id, end=None)
        wait_until(lambda: put("filler") or empty_control_batches(rig) == 3, "the cleaner")
        transact(rig, "fourth", "nor this", end="abort")
        transact(rig, "fourth", "f")
        put("g", "h", partition=1)

        expected = {*"abcdefgh", "filler"}
        shown = asyncio.run(dry_run(rig.settings(), 1000))
        assert {row["reading"]["id"] for row in shown} == expected
        rig.work()
        assert sorted(alert.document_id for alert in rig.service.alerts()) == sorted(expected)
        assert "waiting for it" not in caplog.text
