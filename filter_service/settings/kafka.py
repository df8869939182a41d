"""Settings of the Kafka worker."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, SecretStr, model_validator

_BROKER = re.compile(r"(?:[\w-]{1,63}(?:\.[\w-]{1,63})*\.?|\[[0-9a-fA-F:]+\])(?::(\d{1,5}))?")


def _topic(name: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,249}", name, re.ASCII):
        raise ValueError("give one topic's name, of letters, digits, dots, hyphens and underscores")
    return name


def _brokers(listed: str) -> str:
    brokers = [broker.strip() for broker in listed.split(",")]
    if not all(match and int(match[1] or 0) < 1 << 16 for match in map(_BROKER.fullmatch, brokers)):
        raise ValueError("give host:port, or several with commas between")
    return ",".join(brokers)


Topic = Annotated[str, AfterValidator(_topic)]


class KafkaSettings(BaseModel):
    kafka_brokers: Annotated[str, AfterValidator(_brokers)] = "localhost:9092"
    kafka_group: str = Field(default="filter-service", min_length=1, max_length=200)
    kafka_documents_topic: Topic = "filter.documents"
    kafka_feedback_topic: Topic = "filter.feedback"
    kafka_alerts_topic: Topic = "filter.alerts"
    kafka_dead_letters_topic: Topic = "filter.dead-letters"
    kafka_send_alerts: bool = True

    kafka_create_topics: bool = True
    kafka_partitions: int = Field(default=6, ge=1)
    kafka_replicas: int | None = Field(default=None, ge=1)
    """For created topics. By default 3, or as many as there are brokers."""

    kafka_security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] | None = None
    """By default TLS is on as soon as a certificate or a user name is set."""
    kafka_ca_file: Path | None = None
    kafka_cert_file: Path | None = None
    kafka_key_file: Path | None = None
    kafka_key_password: SecretStr | None = None
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None

    kafka_compression: Literal["none", "gzip", "snappy", "lz4", "zstd"] = "none"
    """For what is written. Every codec is read."""
    kafka_max_record_bytes: int = Field(default=1_000_000, ge=10_000)
    """The largest record to write; the topic's own limit must allow it."""
    kafka_batch_size: int = Field(default=1000, ge=1, le=100_000)
    kafka_session_timeout: float = Field(default=15, ge=1, le=1800)
    """Seconds of silence after which a worker's partitions go to the others."""
    kafka_vote_wait: float = Field(default=10, ge=0)
    """Seconds by which a vote may reach Kafka ahead of its document."""
    kafka_metrics_host: str = "127.0.0.1"
    kafka_metrics_port: int | None = Field(default=None, ge=1, le=65535)

    @property
    def kafka_topics(self) -> list[str]:
        return [
            self.kafka_documents_topic,
            self.kafka_feedback_topic,
            self.kafka_alerts_topic,
            self.kafka_dead_letters_topic,
        ]

    @property
    def kafka_protocol(self) -> str:
        if self.kafka_security_protocol:
            return self.kafka_security_protocol
        if self.kafka_username:
            return "SASL_SSL"
        return "SSL" if self.kafka_ca_file or self.kafka_cert_file else "PLAINTEXT"

    @model_validator(mode="after")
    def _kafka_is_coherent(self) -> Self:
        if len(set(self.kafka_topics)) < len(self.kafka_topics):
            raise ValueError("the four Kafka topics need four different names")
        if "SASL" in self.kafka_protocol and not (self.kafka_username and self.kafka_password):
            raise ValueError("SASL needs both kafka_username and kafka_password")
        return self
