"""Apache Kafka in KRaft mode, alone or as a cluster, its jars resolved by Maven."""

import re
import secrets
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import trustme
from cryptography.hazmat.primitives import serialization as forms

from tests.servers.process import Missing, Server, fetched, free_ports

VERSION = "4.1.0"
ADVICE = "Kafka needs Java 17 or later and Maven: apt install default-jre-headless maven"
USER = "filter"
PLAIN_LOGIN = "org.apache.kafka.common.security.plain.PlainLoginModule"
SCRAM_LOGIN = "org.apache.kafka.common.security.scram.ScramLoginModule"


def jars():
    if not shutil.which("java"):
        raise Missing(ADVICE)
    banner = subprocess.run(["java", "-version"], capture_output=True, text=True).stderr
    if not re.search(r'version "(1[7-9]|[2-9]\d)', banner):
        raise Missing(ADVICE)
    pom = Path(__file__).with_name("pom.xml")
    maven = ["mvn", "--quiet", "--batch-mode", "--file", pom, f"-Dkafka.version={VERSION}"]
    return fetched(
        f"kafka-{VERSION}",
        lambda to: [*maven, "dependency:copy-dependencies", f"-DoutputDirectory={to}"],
        ADVICE,
    )


class Kafka(Server):
    """Listens in plain text, with TLS and client certificates, and with TLS and SASL."""

    def __init__(self):
        self._jars = jars()
        super().__init__()
        self.brokers, self.tls_brokers, self.sasl_brokers, self._controller = (
            f"127.0.0.1:{port}" for port in free_ports(4)
        )
        self.password = secrets.token_hex(12)
        self.ca_file = self.folder / "ca.pem"
        self.client_file = self.folder / "client.pem"
        self._properties = self.folder / "server.properties"
        self._log_start = 0
        self.cluster_id = f"k{secrets.token_urlsafe(16)[1:]}"
        self.overrides = {}

    def java(self, main, *arguments, level="warn"):
        """The command that runs one of Kafka's programs."""
        small = ["-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
        logging = [
            f"-Dorg.slf4j.simpleLogger.defaultLogLevel={level}",
            "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
        ]
        return ["java", *small, *logging, "-cp", f"{self._jars}/*", main, *map(str, arguments)]

    def prepare(self):
        self._write_certificates()
        settings = self._settings() | self.overrides
        self._properties.write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
        users = [
            f"--add-scram=SCRAM-SHA-{bits}=[name={USER},password={self.password}]"
            for bits in (256, 512)
        ]
        cluster = f"--cluster-id={self.cluster_id}"
        command = self.java("kafka.tools.StorageTool", "format", "-c", self._properties, cluster)
        subprocess.run([*command, *users], check=True, capture_output=True)

    def spawn(self, **streams):
        self._log_start = self.log.stat().st_size
        return subprocess.Popen(self.java("kafka.Kafka", self._properties), **streams)

    def answers(self):
        return b"Kafka Server started" in self.log.read_bytes()[self._log_start :]

    def _write_certificates(self):
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca_file)
        authority.issue_cert("client").private_key_and_cert_chain_pem.write_to_path(
            self.client_file
        )
        own = authority.issue_cert("127.0.0.1")
        key = forms.load_pem_private_key(own.private_key_pem.bytes(), None).private_bytes(
            forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption()
        )
        (self.folder / "broker.pem").write_bytes(key + own.cert_chain_pems[0].bytes())

    def _settings(self):
        listeners = f"OPEN://{self.brokers},TLS://{self.tls_brokers},SASL://{self.sasl_brokers}"
        sasl = "listener.name.sasl"
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "log.dirs": self.folder / "data",
            "controller.quorum.voters": f"1@{self._controller}",
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "OPEN",
            "listeners": f"{listeners},CONTROLLER://{self._controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": (
                "OPEN:PLAINTEXT,TLS:SSL,SASL:SASL_SSL,CONTROLLER:PLAINTEXT"
            ),
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self.folder / "broker.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.ca_file,
            "listener.name.tls.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
            f"{sasl}.plain.sasl.jaas.config": (
                f'{PLAIN_LOGIN} required user_{USER}="{self.password}";'
            ),
            f"{sasl}.scram-sha-256.sasl.jaas.config": f"{SCRAM_LOGIN} required;",
            f"{sasl}.scram-sha-512.sasl.jaas.config": f"{SCRAM_LOGIN} required;",
            "auto.create.topics.enable": "false",
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 6000,
            "log.cleaner.dedupe.buffer.size": 2_000_000,
            "log.cleaner.backoff.ms": 200,
            "log.index.size.max.bytes": 100_000,
        }


class KafkaCluster:
    """Three nodes, each a broker and a controller, so that any one may stop."""

    def __init__(self):
        self.nodes = {number: Kafka() for number in (1, 2, 3)}
        self.brokers = ",".join(node.brokers for node in self.nodes.values())
        voters = ",".join(f"{number}@{node._controller}" for number, node in self.nodes.items())
        for number, node in self.nodes.items():
            node.cluster_id = self.nodes[1].cluster_id
            node.overrides = {
                "node.id": number,
                "controller.quorum.voters": voters,
                "offsets.topic.replication.factor": 3,
                "min.insync.replicas": 2,
            }

    def __enter__(self):
        try:
            with ThreadPoolExecutor() as pool:  # none is ready until most are
                list(pool.map(Kafka.__enter__, self.nodes.values()))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node in self.nodes.values():
            node.__exit__()
