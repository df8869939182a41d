"""Webhooks a second to one receiver, while a second one hangs and a third refuses connections.

The peer is a bare loop of httpx that posts the same signed bodies, and stores nothing.
"""

import argparse
import asyncio
import multiprocessing
import socket
import time
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import orjson
import uvloop
from standardwebhooks import Webhook

from benchmarks.timing import Table, clock
from filter_service import Document, FilterService, Profile, Settings
from filter_service.delivery import Destination, Destinations, run
from filter_service.delivery.session import PARALLEL_WEBHOOKS

PROFILES = 20


def receive(listener, secret, accepted):
    """Counts the requests whose signature holds and whose id is new."""
    webhook, seen = Webhook(secret), set()
    accepted.value = 0

    async def serve(reader, writer):
        try:
            while True:
                lines = (await reader.readuntil(b"\r\n\r\n")).decode().split("\r\n")[1:-2]
                headers = {k.lower(): v for k, v in (line.split(": ", 1) for line in lines)}
                webhook.verify(await reader.readexactly(int(headers["content-length"])), headers)
                seen.add(headers["webhook-id"])
                accepted.value = len(seen)
                writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def main():
        await (await asyncio.start_server(serve, sock=listener)).serve_forever()

    uvloop.run(main())


async def through_the_outbox(service, accepted, count):
    started, task = clock(), asyncio.create_task(run(service))
    while accepted.value < count and not task.done():
        await asyncio.sleep(0.02)
    seconds = clock() - started
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
    return accepted.value / seconds


async def bare(url, secret, alerts):
    waiting, webhook = iter(alerts), Webhook(secret)

    async def post():
        async with httpx.AsyncClient(trust_env=False, verify=False) as client:
            for alert in waiting:
                body, now, name = orjson.dumps({"data": alert}), datetime.now(UTC), str(alert.id)
                headers = {"webhook-id": name, "webhook-timestamp": str(int(now.timestamp()))}
                headers["webhook-signature"] = webhook.sign(name, now, body.decode())
                (await client.post(url, content=body, headers=headers)).raise_for_status()

    started = clock()
    await asyncio.gather(*(post() for _ in range(PARALLEL_WEBHOOKS)))
    return len(alerts) / (clock() - started)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--alerts", type=int, default=10_000)
    parser.add_argument("--db", help="an empty database; by default a temporary SQLite file")
    options = parser.parse_args()
    settings = Settings(allowed_networks="127.0.0.1/32")
    with (
        TemporaryDirectory() as folder,
        FilterService.open(options.db or Path(folder) / "bench.db", settings) as service,
        socket.create_server(("127.0.0.1", 0)) as healthy,
        socket.create_server(("127.0.0.1", 0)) as hanging,
        socket.socket() as refusing,
    ):
        refusing.bind(("127.0.0.1", 0))
        urls = [f"http://127.0.0.1:{s.getsockname()[1]}/" for s in (healthy, hanging, refusing)]
        hooks = [Destinations(service).add(Destination(kind="webhook", address=u)) for u in urls]
        service.subscribe(Profile(id=f"p{number}", rule="oil") for number in range(PROFILES))
        alerts = service.publish(
            Document(title=f"Oil report {number}", url=f"https://news.example/{number}")
            for number in range(options.alerts // PROFILES)
        )
        processes = multiprocessing.get_context("spawn")
        accepted = processes.RawValue("q", -1)
        receiver = processes.Process(target=receive, args=(healthy, hooks[0].secret, accepted))
        receiver.start()
        try:
            while accepted.value < 0:
                time.sleep(0.05)
            ours = uvloop.run(through_the_outbox(service, accepted, len(alerts)))
            peer = uvloop.run(bare(urls[0], hooks[0].secret, alerts))
        finally:
            receiver.terminate()
    table = Table("Alerts", "Webhooks a second", "Bare httpx loop", "Ratio")
    table.row(len(alerts), ours, peer, ours / peer)


if __name__ == "__main__":
    main()
