"""The Kafka commands."""

import signal
from contextlib import closing
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, Any

import typer

from filter_service.cli.documents import DateOrder, Fields, read_batches
from filter_service.cli.options import Db, Encoding, database_location, load_settings, pairs
from filter_service.cli.output import Refusals, counted, say, show
from filter_service.errors import InputError, MissingExtraError

if TYPE_CHECKING:
    from filter_service.kafka.worker import Worker
    from filter_service.settings import Settings

app = typer.Typer()

Brokers = Annotated[
    str | None,
    typer.Option(metavar="HOST:PORT,...", help="Default: kafka_brokers, else localhost:9092."),
]


@app.command()
def worker(
    brokers: Brokers = None,
    group: Annotated[str | None, typer.Option(metavar="NAME", help="The consumer group.")] = None,
    field: Fields = None,
    history: Annotated[
        bool, typer.Option("--history", help="Take the backlog in without alerting, then go on.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show how records would be read; change nothing.")
    ] = False,
    limit: Annotated[
        int, typer.Option(min=1, metavar="N", help="Records a topic for --dry-run.")
    ] = 20,
    metrics_port: Annotated[
        int | None, typer.Option(metavar="PORT", help="Serve /metrics here.")
    ] = None,
    db: Db = None,
) -> None:
    """Match documents from Kafka, take votes from it, and send alerts to it."""
    import asyncio

    settings = _settings(
        kafka_brokers=brokers,
        kafka_group=group,
        kafka_metrics_port=metrics_port,
        fields=pairs(field, "--field"),
    )
    if dry_run:
        _show_readings(settings, limit)
        return
    from filter_service.core import FilterService
    from filter_service.kafka.worker import Worker

    _serve_metrics(settings)
    location = database_location(db)
    asyncio.run(_run(Worker(lambda: FilterService.open(location, settings), history=history)))


@app.command()
def produce(
    files: Annotated[list[str], typer.Argument(metavar="FILE", help="As for publish.")],
    brokers: Brokers = None,
    field: Fields = None,
    date_order: DateOrder = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Put documents on the Kafka topic, for the workers to match."""
    import asyncio

    # Under asyncio's own handler, Ctrl-C would go unseen while a pipe is silent.
    signal.signal(signal.SIGINT, lambda *arguments: signal.default_int_handler(*arguments))
    fields = pairs(field, "--field")
    settings = _settings(kafka_brokers=brokers, fields=fields, date_order=date_order)
    from filter_service.kafka.produce import produce

    with Refusals() as refuse, closing(read_batches(files, settings, refuse, encoding)) as batches:
        sent = asyncio.run(produce(batches, settings, refuse))
        say(f"Sent {counted(sent, 'document')} to {settings.kafka_documents_topic}.")


def _settings(**given: Any) -> "Settings":
    import logging

    from filter_service.cli.logs import configure_logging

    if not find_spec("aiokafka"):
        raise MissingExtraError("Kafka", "kafka")
    settings = load_settings(**given)
    configure_logging(settings)
    # The client logs each of its retries, ten a second. What matters reaches us as an exception.
    if settings.log_level != "debug":
        logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    return settings


def _show_readings(settings: "Settings", limit: int) -> None:
    import asyncio

    from filter_service.kafka.dry_run import dry_run

    def reading(row: dict[str, Any]) -> str:
        return ", ".join(f"{name}: {str(value)[:100]}" for name, value in row["reading"].items())

    columns = {key: key for key in ("topic", "partition", "offset", "kind")}
    rows = asyncio.run(dry_run(settings, limit))
    show(rows, {**columns, "read as": reading}, empty="The topics are empty.")


def _serve_metrics(settings: "Settings") -> None:
    from prometheus_client import start_http_server

    if port := settings.kafka_metrics_port:
        try:
            start_http_server(port, settings.kafka_metrics_host)
        except OSError as error:
            raise InputError(f"cannot serve metrics on port {port}: {error.strerror}") from error


async def _run(worker: "Worker") -> None:
    import asyncio

    stop = asyncio.Event()
    loop = asyncio.get_running_loop()

    def ask_to_stop(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # a second one kills, which loses nothing either
        loop.call_soon_threadsafe(stop.set)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, ask_to_stop)
    await worker.run(stop)
