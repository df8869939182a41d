"""Three brokers, of which one is lost."""

from contextlib import contextmanager

import pytest
from aiokafka.admin import NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from filter_service import Document, Profile
from filter_service.db.counters import read_counters
from tests.kafka.rig import Rig
from tests.servers.kafka import KafkaCluster
from tests.servers.plugin import found
from tests.servers.process import wait_until

pytestmark = pytest.mark.xdist_group("cluster")
PATIENCE = 300


@pytest.fixture(scope="module")
def cluster():
    with found(KafkaCluster) as started:
        yield started


@contextmanager
def rig_on(cluster, database, brokers):
    """Every partition lies on these brokers, and the first leads it."""
    for node in cluster.nodes.values():
        if not node.process:
            node.start()
    with Rig(cluster, database, kafka_batch_size=50, kafka_session_timeout=6) as rig:
        placed = {"replica_assignments": {0: brokers, 1: brokers}}
        topics = [NewTopic(name, -1, -1, **placed) for name in rig.settings().kafka_topics]
        rig.admin(lambda admin: admin.create_topics(topics))
        rig.service.subscribe(Profile(id="oil", rule="oil"))
        yield rig


def documents(numbers):
    return [{"id": str(n), "text": f"oil w{n}"} for n in numbers]


def assert_each_alerted_once(rig, count):
    rig.settle(seconds=PATIENCE)
    alerts = list(rig.service.alerts())
    assert sorted(int(alert.document_id) for alert in alerts) == list(range(count))
    assert {sent["id"] for sent in rig.values(rig.alerts)} == {alert.id for alert in alerts}
    assert rig.values(rig.dead_letters) == []


def test_too_few_replicas_give_a_warning_and_lose_nothing(cluster, postgres_url, caplog):
    """As on a cluster of two, the group's own topic has too few as well."""

    def offsets_need(replicas):
        needs = {"min.insync.replicas": str(replicas)}
        topic = ConfigResource(ConfigResourceType.TOPIC, "__consumer_offsets", needs)
        rig.admin(lambda admin: admin.alter_configs([topic]))

    def warned(what):
        wait_until(lambda: f"Kafka has failed to {what}" in caplog.text, what, PATIENCE)

    with rig_on(cluster, postgres_url, [1, 2]) as rig, rig.worker():
        rig.send(rig.documents, *documents(range(10)), partition=None)
        rig.settle(seconds=PATIENCE)
        offsets_need(3)
        cluster.nodes[2].stop()
        rig.service.publish(Document(**one) for one in documents(range(10, 20)))
        with rig.worker(kafka_group="late"):
            warned("acknowledge alerts")
            warned("assign partitions")
            cluster.nodes[2].start()
        offsets_need(2)
        rig.send(rig.documents, *documents(range(20, 30)), partition=None)
        assert_each_alerted_once(rig, 30)


def test_the_leader_is_killed_in_mid_stream(cluster, postgres_url):
    with rig_on(cluster, postgres_url, [1, 2, 3]) as rig:
        rig.send(rig.documents, *documents(range(3000)), partition=None)
        with rig.worker(), rig.worker():
            wait_until(rig.service.last_alert_id, "the first alert", PATIENCE, interval=0.01)
            with rig.service.database.write() as connection:  # which holds the workers still
                assert read_counters(connection).alerts < 3000
                cluster.nodes[1].stop()
            rig.send(rig.documents, *documents(range(3000, 4000)), partition=None)
            assert_each_alerted_once(rig, 4000)
