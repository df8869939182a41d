"""Connections to the brokers, and the topics that must exist there."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition, errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.conn import collect_hosts, create_conn

from filter_service.errors import FilterServiceError, InputError
from filter_service.kafka.empty_batches import CommittedConsumer
from filter_service.settings import Settings

log = logging.getLogger(__name__)

TIMEOUT = 10
"""Seconds to wait for a broker that is expected to answer at once."""

RECORD_OVERHEAD = 1000
"""Bytes to leave in a record for its key and Kafka's own framing."""

FATAL_ERRORS = (
    errors.SaslAuthenticationFailed,
    errors.UnsupportedSaslMechanismError,
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.ClusterAuthorizationFailedError,
    errors.InvalidSessionTimeoutError,
    errors.MessageSizeTooLargeError,
    ssl.SSLCertVerificationError,
)
"""The errors that no retry will cure."""


class BrokerError(FilterServiceError):
    """Kafka is out of reach. The same call may succeed later."""


def longest_request(settings: Settings) -> float:
    """In seconds. Joining a group is one request, and may take a whole session timeout."""
    return settings.kafka_session_timeout + TIMEOUT


@asynccontextmanager
async def reaching(settings: Settings) -> AsyncIterator[None]:
    """Check that a broker answers, and put the client's errors in the service's terms."""
    try:
        await _probe(settings)
        yield
    except FATAL_ERRORS as error:
        raise InputError(f"Kafka at {settings.kafka_brokers} refuses: {error}") from error
    except (errors.KafkaError, ConnectionError, TimeoutError) as error:
        cause = str(error) or "no answer in time"
        raise BrokerError(f"Kafka at {settings.kafka_brokers} is out of reach: {cause}") from error


@asynccontextmanager
async def producing(settings: Settings) -> AsyncIterator[AIOKafkaProducer]:
    producer = AIOKafkaProducer(
        enable_idempotence=True,
        compression_type=None if (codec := settings.kafka_compression) == "none" else codec,
        max_request_size=settings.kafka_max_record_bytes,
        max_batch_size=settings.kafka_max_record_bytes // 2,
        **_options(settings),
    )
    async with _started(producer, producer.stop, producer.client.close):
        yield producer


@asynccontextmanager
async def consuming(settings: Settings, group: str | None) -> AsyncIterator[AIOKafkaConsumer]:
    session = int(settings.kafka_session_timeout * 1000)
    consumer = CommittedConsumer(
        _options(settings),
        group_id=group,
        enable_auto_commit=False,
        auto_offset_reset="none" if group else "earliest",  # a worker always seeks
        session_timeout_ms=session,
        heartbeat_interval_ms=min(session // 4, 1000),
        max_partition_fetch_bytes=4 << 20,
        # One fetch is in flight a broker, so waiting on an idle partition stalls the busy ones.
        fetch_max_wait_ms=100,
    )
    async with _started(consumer, consumer.stop):
        yield consumer


async def require_topics(settings: Settings, topics: list[str], *, create: bool) -> None:
    admin = AIOKafkaAdminClient(**_options(settings))
    async with _started(admin, admin.close):
        missing = sorted(set(topics) - set(await admin.list_topics()))
        if not missing:
            return
        if not create:
            raise InputError(f"no such Kafka topic, or no right to see it: {', '.join(missing)}")
        brokers = (await admin.describe_cluster())["brokers"]
        replicas = settings.kafka_replicas or min(3, len(brokers))
        wanted = [NewTopic(topic, settings.kafka_partitions, replicas) for topic in missing]
        for topic, code, cause in (await admin.create_topics(wanted)).topic_errors:
            error = errors.for_code(code)
            if error is errors.NoError:
                log.info("created topic %s with %d partitions", topic, settings.kafka_partitions)
            elif error.retriable:
                raise error(cause)
            elif error is not errors.TopicAlreadyExistsError:
                raise InputError(f"cannot create the Kafka topic {topic}: {cause or error.message}")


class Clients(NamedTuple):
    producer: AIOKafkaProducer
    consumer: AIOKafkaConsumer
    inspector: AIOKafkaConsumer
    """A consumer outside the group, for looking at partitions."""

    async def end_offsets(self, topic: str) -> dict[int, int]:
        """For each partition, return the offset after its last committed record."""
        numbers = await self.producer.partitions_for(topic)
        ends = await self.inspector.end_offsets([TopicPartition(topic, n) for n in numbers])
        return {source.partition: end for source, end in ends.items()}


@asynccontextmanager
async def _started(client: Any, *closers: Any) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(3 * TIMEOUT):
            await client.start()
        yield
    finally:
        # A client waits without limit to flush or to say goodbye while its broker is down.
        for close in closers:
            closing = asyncio.create_task(close())
            await asyncio.wait([closing], timeout=TIMEOUT / 2)
            closing.cancel()
            with suppress(errors.KafkaError, asyncio.CancelledError):
                await closing


async def _probe(settings: Settings) -> None:
    """The clients report every failure to connect alike; a bare connection gives the cause."""
    failure: Exception | None = None
    for host, port, _ in collect_hosts(settings.kafka_brokers):
        try:
            security = _security(settings)
            (await create_conn(host, port, request_timeout_ms=TIMEOUT * 1000, **security)).close()
        except FATAL_ERRORS:
            raise
        except (errors.KafkaError, OSError) as error:
            failure = error
        else:
            return
    if isinstance(failure, errors.KafkaError | ssl.SSLError | ConnectionResetError):
        raise ConnectionError(f"it hung up; does that port speak {settings.kafka_protocol}?")
    raise ConnectionError(str(failure))


def _options(settings: Settings) -> dict[str, Any]:
    return {
        "bootstrap_servers": settings.kafka_brokers,
        "client_id": "filter-service",
        "request_timeout_ms": int(longest_request(settings) * 1000),
        "metadata_max_age_ms": 60_000,
        **_security(settings),
    }


def _security(settings: Settings) -> dict[str, Any]:
    password = settings.kafka_password
    return {
        "security_protocol": settings.kafka_protocol,
        "ssl_context": _tls(settings) if "SSL" in settings.kafka_protocol else None,
        "sasl_mechanism": settings.kafka_sasl_mechanism,
        "sasl_plain_username": settings.kafka_username,
        "sasl_plain_password": password and password.get_secret_value(),
    }


def _tls(settings: Settings) -> ssl.SSLContext:
    path, password = settings.kafka_ca_file, settings.kafka_key_password
    try:
        context = ssl.create_default_context(cafile=path)
        if path := settings.kafka_cert_file:
            secret = password.get_secret_value() if password else ""  # None would prompt
            context.load_cert_chain(path, settings.kafka_key_file, secret)
    except OSError as error:
        raise InputError(f"cannot use the certificate {path} or its key: {error}") from error
    return context
