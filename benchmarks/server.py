"""The server as its own process: batched publishing, and the time to a live stream."""

import asyncio
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path

import httpx
import numpy as np
import orjson
import uvloop

from benchmarks.timing import Table, options
from benchmarks.workloads import workload
from filter_service import Document, FilterService, Profile, Settings
from filter_service.accounts import Accounts
from filter_service.engine.epoch import next_epoch_at

USERS = 200
BATCH = 1000
RATE = 200
SECONDS = 12


def prepare(load, path):
    """A database with the history, and the profiles dealt out among the users. Returns tokens."""
    with FilterService.open(path, Settings(language=load.language)) as service:
        service.publish(map(Document.from_record, load.records("history")), history=True)
        accounts, profiles = Accounts(service), [Profile(**r) for r in load.records("profiles")]
        names = [accounts.add_user(f"user{n}").name for n in range(USERS)]
        for n, name in enumerate(names):
            service.subscribe(profiles[n::USERS], owner=name, on_refused=lambda *_: None)
        return [accounts.create_token(name).secret for name in ["admin", *names]]


@contextmanager
def serving(template, token):
    """A server with default settings, on a copy of the database."""
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        database = shutil.copy(template, folder)
        command = [Path(sys.executable).with_name("filter-service"), "serve", "--port", "0"]
        process = subprocess.Popen(
            [*command, "--db", database], stdout=subprocess.PIPE, stderr=log, text=True
        )
        try:
            url = process.stdout.readline().split()[-1]
            headers = {"Authorization": f"Bearer {token}"}
            with httpx.Client(
                base_url=url, headers=headers, timeout=120, trust_env=False
            ) as client:
                while client.get("/readyz").is_error:
                    time.sleep(0.1)
                yield client
        finally:
            process.terminate()
            process.wait()


def batch_rates(template, token, records):
    """Documents a second in Python and over HTTP. They take turns, so that noise hits both."""
    seconds = np.zeros(2)
    with (
        serving(template, token) as client,
        tempfile.TemporaryDirectory() as folder,
        FilterService.open(shutil.copy(template, folder)) as service,
    ):
        for start in range(0, len(records), BATCH):
            batch = records[start : start + BATCH]
            documents, body = list(map(Document.from_record, batch)), orjson.dumps(batch)
            began = time.perf_counter()
            service.publish(documents)
            between = time.perf_counter()
            client.post("/v1/documents", content=body).raise_for_status()
            if start:  # the first batch loads the kernels
                seconds += between - began, time.perf_counter() - between
    return (len(records) - BATCH) / seconds


async def request(port, token, line, body=b"", connection=None):
    """Bare sockets: an HTTP library would take more processor time than the server does."""
    reader, writer = connection or await asyncio.open_connection("127.0.0.1", port)
    head = f"{line} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n"
    writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
    head = await reader.readuntil(b"\r\n\r\n")
    if length := re.search(rb"content-length: (\d+)", head):
        await reader.readexactly(int(length[1]))
    if head.startswith(b"HTTP/1.1 429"):
        await asyncio.sleep(1)
        return await request(port, token, line, body, (reader, writer))
    assert head.startswith(b"HTTP/1.1 200"), head
    return reader, writer


async def latencies(port, tokens, records, first):
    """For each alert, the seconds from when its document was due to be sent to its event."""
    due, delays, idle = {}, [], []

    async def listen(reader):
        while line := await reader.readline():
            if line.startswith(b"data: "):
                delays.append(time.perf_counter() - due[orjson.loads(line[6:])["document_id"]])

    async def post(body):
        reused = idle.pop() if idle else None
        idle.append(await request(port, tokens[0], "POST /v1/documents", body, reused))

    streams = [await request(port, token, "GET /v1/alerts/stream") for token in tokens[1:]]
    listeners = [asyncio.create_task(listen(reader)) for reader, _ in streams]
    began = time.perf_counter() + 1
    async with asyncio.TaskGroup() as posts:
        for n, record in enumerate(records, first):
            due[f"live{n}"] = began + (n - first) / RATE  # on schedule, however slowly answers come
            await asyncio.sleep(due[f"live{n}"] - time.perf_counter())
            posts.create_task(post(orjson.dumps(record | {"id": f"live{n}"})))
    heard = -1
    while heard < (heard := len(delays)):
        await asyncio.sleep(1)
    for listener, (_, writer) in zip(listeners, streams, strict=True):
        listener.cancel()
        writer.close()
    return np.array(delays)


def stored_alerts(client, tokens, after):
    """How many alerts the users have with ids above `after`, and the highest id."""
    ids = []
    for token in tokens[1:]:
        cursor, headers = after, {"Authorization": f"Bearer {token}"}
        while cursor is not None:
            page = client.get(f"/v1/alerts?limit=1000&after={cursor}", headers=headers).json()
            ids += [alert["id"] for alert in page["alerts"]]
            cursor = page["next"]
    return len(ids), max(ids, default=0)


def main():
    chosen = options(__doc__, ["reuters"], [100_000])
    load = workload(chosen.collections[0], chosen.profiles[0], chosen.seed)
    records = list(load.records("stream"))
    table = Table(f"With {load.size:,} profiles", "Measured", "Against", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        template = Path(folder, "template.db")
        tokens = prepare(load, template)
        python, http = batch_rates(template, tokens[0], records)
        table.row("Documents a second over HTTP, against Python", http, python, http / python)

        with serving(template, tokens[0]) as client:
            client.post("/v1/documents", json=records[:100]).raise_for_status()
            count, size = len(load.texts("history")) + 100, RATE * SECONDS
            for start in (100, 100 + size):
                _, last = stored_alerts(client, tokens, 0)
                part = list(islice(cycle(records), start, start + size))
                delays = 1000 * uvloop.run(latencies(client.base_url.port, tokens, part, start))
                assert len(delays) == stored_alerts(client, tokens, last)[0]
                when = "across an epoch" if next_epoch_at(count) <= count + size else "steady"
                p50, p99 = np.percentile(delays, [50, 99])
                label = f"p99 ms to the stream, {when} (median {p50:.0f}), against the goal"
                table.row(label, p99, 100, p99 / 100)
                count += size


if __name__ == "__main__":
    main()
