"""How long one owner's webhook takes while another's 200 work through 2,000 alerts each."""

import argparse
import asyncio
import multiprocessing
import re
import socket
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import uvloop

from benchmarks.timing import Table
from filter_service import Document, FilterService, Profile, Settings
from filter_service.delivery import Destination, Destinations, run

PROFILES, DOCUMENTS, PROBES = 20, 100, 10
LONGEST_WAIT = 40
NEIGHBOURS = {
    "healthy": (0, 0),
    "healthy, 60 kB of metadata": (0, 60_000),
    "slow": (1, 0),
    "hanging, 60 kB of metadata": (3600, 60_000),
}
"""The seconds that the receiver takes, and the size of each profile's metadata."""

processes = multiprocessing.get_context("spawn")


def receive(listener, delay, counts):
    """Counts the answered requests of the noisy owner, and of the quiet one."""

    async def serve(reader, writer):
        try:
            while head := await reader.readuntil(b"\r\n\r\n"):
                await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
                quiet = head.startswith(b"POST /quiet")
                await asyncio.sleep(0 if quiet else delay)
                counts[quiet] += 1
                writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def main():
        await (await asyncio.start_server(serve, sock=listener, backlog=2048)).serve_forever()

    uvloop.run(main())


async def probe(service, counts):
    """Publishes for the quiet owner once a second, and times each alert to its receiver."""
    process, waits = psutil.Process(), []
    idle = peak = process.memory_info().rss
    began, task = time.perf_counter(), asyncio.create_task(run(service))
    while len(waits) < PROBES and max(waits, default=0) < LONGEST_WAIT:
        await asyncio.sleep(1)
        started = time.perf_counter()
        await asyncio.to_thread(service.publish, Document(title=f"Oil report {len(waits)}"))
        while counts[1] <= len(waits) and time.perf_counter() - started < LONGEST_WAIT:
            await asyncio.sleep(0.01)
            peak = max(peak, process.memory_info().rss)
        waits.append(time.perf_counter() - started)
    rate = counts[0] / (time.perf_counter() - began)
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
    return max(waits), rate, idle >> 20, peak >> 20


def measure(webhooks, delay, size):
    settings = Settings(allowed_networks="127.0.0.1/32")
    with (
        TemporaryDirectory() as folder,
        FilterService.open(Path(folder) / "bench.db", settings) as service,
        socket.create_server(("127.0.0.1", 0), backlog=2048) as listener,
    ):
        url, counts = f"http://127.0.0.1:{listener.getsockname()[1]}", processes.RawArray("q", 2)
        receiver = processes.Process(target=receive, args=(listener, delay, counts))
        receiver.start()
        try:
            for number in range(webhooks):
                hook = Destination(kind="webhook", address=f"{url}/{number}")
                Destinations(service, "noisy").add(hook)
            Destinations(service).add(Destination(kind="webhook", address=f"{url}/quiet"))
            metadata = {"notes": "x" * size}
            tin = (Profile(id=f"p{n}", rule="tin", metadata=metadata) for n in range(PROFILES))
            service.subscribe(tin, owner="noisy")
            service.subscribe(Profile(id="oil", rule="oil"))
            service.publish(Document(title=f"Tin report {n}") for n in range(DOCUMENTS))
            return uvloop.run(probe(service, counts))
        finally:
            receiver.terminate()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--webhooks", type=int, default=200)
    webhooks = parser.parse_args().webhooks
    table = Table("The neighbour's are", "Longest wait, s", "Theirs a second", "MB idle", "MB peak")
    for name, neighbour in NEIGHBOURS.items():
        with ProcessPoolExecutor(1, processes) as fresh:
            table.row(name, *fresh.submit(measure, webhooks, *neighbour).result())


if __name__ == "__main__":
    main()
