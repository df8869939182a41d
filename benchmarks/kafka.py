"""Kafka workers on PostgreSQL against the embedded service on SQLite, and the serial share.

The broker and the database run on this machine too, both with their default durability. Every run
first takes in the history once more, untimed, so that its caches are as in a long-running service.
"""

import asyncio
import os
import shutil
import signal
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from itertools import cycle, islice
from pathlib import Path

import psutil
from sqlalchemy import event, text

from benchmarks.databases import default_profiles
from benchmarks.timing import Table, cores, options
from benchmarks.workloads import workload
from filter_service import Document, FilterService, Profile, Settings
from filter_service.db.backup import copy_database
from filter_service.db.counters import read_counters
from filter_service.db.database import Database
from filter_service.kafka import clients
from filter_service.kafka.dead_letters import DeadLetters
from filter_service.kafka.relay import Relay
from tests.kafka.rig import Rig
from tests.servers.kafka import Kafka
from tests.servers.postgres import Postgres
from tests.servers.process import Missing, wait_until

HISTORY = 16_384
"""The workload's history, repeated under new ids, so that no epoch ends inside the stream."""

PATIENCE = 3600


def prepare(load, path):
    with FilterService.open(path, Settings(language=load.language)) as service:
        records = islice(cycle(load.records("history")), HISTORY)
        history = (Document(**record | {"id": f"h{n}"}) for n, record in enumerate(records))
        service.publish(history, history=True)
        profiles = (Profile(**record) for record in default_profiles(load))
        service.subscribe(profiles, on_refused=lambda *_: None)  # a few have only stop words


def embedded(prepared, warm_up, stream):
    """Seconds, and the number of alerts."""
    with FilterService.open(shutil.copy(prepared, prepared.with_name("embedded.db"))) as service:
        service.ingest(Document(**record) for record in warm_up)
        started = time.perf_counter()
        alerts = service.ingest(Document(**record) for record in stream)
        return time.perf_counter() - started, alerts


@contextmanager
def new_rig(kafka, postgres, template):
    with postgres.database(template) as url, Rig(kafka, url, kafka_partitions=6) as rig:
        rig.create_topics()
        yield rig


def workers(rig, postgres, count, confined, warm_up, stream, folder):
    """Seconds until all is stored, until every alert is sent, and of processor; a worker's MB."""
    with ExitStack() as stack:
        logs = [folder / f"{rig.documents}-{n}" for n in range(count)]
        running = [stack.enter_context(rig.process(log, "worker")) for log in logs]
        for worker, core in zip(running, confined, strict=False):
            psutil.Process(worker.pid).cpu_affinity([core])

        def shares_evenly(log):
            return log.read_text().rpartition("assigned")[2].count(rig.documents) == 6 // count

        wait_until(lambda: all(map(shares_evenly, logs)), "the group", PATIENCE)
        rig.send(rig.documents, *warm_up, partition=None)
        rig.settle(seconds=PATIENCE)
        postgres.execute("CHECKPOINT")
        for worker in running:
            worker.send_signal(signal.SIGSTOP)
        rig.send(rig.documents, *stream, partition=None)

        total = len(warm_up) + len(stream)
        processes = [*running, postgres.process, rig.kafka.process]
        before, started = processor_time(processes), time.perf_counter()
        for worker in running:
            worker.send_signal(signal.SIGCONT)
        wait_until(lambda: sum(rig.stored_offsets().values()) == total, "all", PATIENCE, 0.05)
        stored = time.perf_counter() - started
        wait_until(lambda: not rig.unsent_alerts(), "the alerts", PATIENCE, 0.05)
        sent = time.perf_counter() - started
        memory = max(psutil.Process(worker.pid).memory_info().rss for worker in running)
        return stored, sent, processor_time(processes) - before, memory / 1e6


def processor_time(processes):
    parents = [psutil.Process(process.pid) for process in processes]
    return sum(
        sum(one.cpu_times()[:4]) for parent in parents for one in (parent, *parent.children())
    )


def stages(rig, warm_up, stream):
    """One process, one stage at a time: seconds to publish, of those under the lock, to relay."""
    service, held = rig.service, []

    @event.listens_for(service.database.engine, "after_cursor_execute")
    def locked(_connection, _cursor, statement, *_):
        if "pg_advisory_xact_lock" in statement:
            held.append(-time.perf_counter())

    @event.listens_for(service.database.engine, "checkin")
    def released(*_):
        if len(held) % 2:
            held.append(time.perf_counter())

    async def run():
        async with clients.producing(service.settings) as producer:
            dead = DeadLetters(producer, service.settings)
            relay = Relay(service.database, service.settings, producer, dead)
            for records in (warm_up, stream):
                held.clear()
                started = time.perf_counter()
                service.ingest(Document(**record) for record in records)
                stored = time.perf_counter()
                while await relay.send_page():
                    pass
            return stored - started, sum(held), time.perf_counter() - stored

    return asyncio.run(run())


def row_sizes(service):
    """On PostgreSQL, with indexes."""
    with service.database.read() as connection:

        def size(table):
            return connection.scalar(text(f"SELECT pg_total_relation_size('{table}')"))

        stored = read_counters(connection)
        return (
            size("profiles") / stored.profiles,
            size("documents") / stored.documents,
            (size("alert_blocks") + size("alert_postings")) / stored.alerts,
        )


def measure(load, kafka, postgres, folder):
    stream = list(load.records("stream"))
    warm_up = [record | {"id": f"w{record['id']}"} for record in load.records("history")]
    count = len(stream)
    prepared = folder / "prepared.db"
    prepare(load, prepared)
    alone, alerts = embedded(prepared, warm_up, stream)
    print(f"\n{load.collection}, {load.size:,} profiles, {alerts / count:.0f} alerts a document")

    with postgres.database() as template:
        with closing(Database(prepared)) as source, closing(Database(template)) as target:
            copy_database(source, target)
        table = Table(
            "Run", "Stored/s", "And sent/s", "Of embedded", "Of one core", "Cores busy", "MB"
        )
        table.row("Embedded", count / alone, *[""] * 5)
        # One worker matches on every core that it has, so adding a worker means adding a core.
        runs = [("One worker", 1, [])]
        if hasattr(os, "sched_getaffinity") and len(own := sorted(os.sched_getaffinity(0))) > 1:
            runs += [("One, on one core", 1, own), ("Two, on a core each", 2, own)]
        times = []
        for name, size, confined in runs:
            with new_rig(kafka, postgres, template) as rig:
                result = workers(rig, postgres, size, confined, warm_up, stream, folder)
            stored, sent, processor, memory = result
            times.append(sent)
            ratios = (alone / sent, times[1] / sent if confined else "", processor / sent)
            table.row(name, count / stored, count / sent, *ratios, memory)
        with new_rig(kafka, postgres, template) as rig:
            with cores(1):
                whole, serial, relay = stages(rig, warm_up, stream)
            sizes = row_sizes(rig.service)
    table = Table("Publish, µs", "Under the lock", "Serial share", "Relay, µs", "Workers carried")
    each = 1e6 / count
    carried = (whole + relay) / serial
    table.row(whole * each, serial * each, serial / (whole + relay), relay * each, carried)
    Table("Bytes a profile", "Bytes a document", "Bytes an alert").row(*sizes)


def main():
    chosen = options(__doc__, ["reuters"], [100_000])
    try:
        with Kafka() as kafka, Postgres(durable=True) as postgres:
            for collection in chosen.collections:
                for size in chosen.profiles:
                    with tempfile.TemporaryDirectory() as folder:
                        load = workload(collection, size, chosen.seed)
                        measure(load, kafka, postgres, Path(folder))
    except Missing as missing:
        print(f"Skipped: {missing}", file=sys.stderr)


if __name__ == "__main__":
    main()
