"""What one reader gets from a server while another does their worst, within the limits.

The quiet reader opens the inbox, votes and asks why, with a pause before each request, and every
few rounds a story arrives for their webhook. The same is timed on the idle server just before.
"""

import argparse
import asyncio
import random
import socket
import time
from contextlib import asynccontextmanager, suppress
from itertools import count, cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import orjson

from benchmarks.soak import Server
from benchmarks.timing import Table
from benchmarks.workloads import workload
from filter_service import Document, FilterService, Profile
from filter_service.accounts import Accounts
from tests.doubles.receiver import Receiver

ROUNDS = 40
QUERIES = ["crude oil", "wheat", "interest rates", "coffee", "gold", "trade deficit"]
PREVIEW = {"query": "oil prices", "rule": "(~price OR opec) -olive"}


def prepare(path, records):
    """A database with these documents. Gives a token for each reader."""
    with FilterService.open(path) as service:
        accounts = Accounts(service)
        names = [accounts.add_user(name).name for name in ("quiet", *WAYS)]
        service.publish(map(Document.from_record, records[:-3000]), history=True)
        own = [Profile(id=query, query=query) for query in QUERIES]
        service.subscribe([*own, Profile(id="hook", rule="zanzibar")], owner="quiet")
        service.publish(map(Document.from_record, records[-3000:]))
        return {name: accounts.create_token(name).secret for name in names}


class Client:
    """Bare sockets: an HTTP library would take more processor time than the server does."""

    def __init__(self, server, token):
        self.address, self.token = ("127.0.0.1", server.client.base_url.port), token

    def request(self, line, body=None):
        content = b"" if body is None else orjson.dumps(body)
        head = f"{line} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {self.token}\r\n"
        return (
            f"{head}Connection: close\r\nContent-Length: {len(content)}\r\n\r\n".encode() + content
        )

    async def send(self, request):
        """The status, once the whole answer has come."""
        reader, writer = await asyncio.open_connection(*self.address)
        try:
            writer.write(request)
            status = int((await reader.readline()).split()[1])
            while await reader.read(1 << 20):
                pass
            return status
        finally:
            writer.close()

    async def ask(self, line, body=None):
        began = time.perf_counter()
        assert (status := await self.send(self.request(line, body))) < 300, (line, status)
        return time.perf_counter() - began

    async def repeat(self, line, body=None, at_once=1, patience=None):
        request = self.request(line, body)

        async def again_and_again():
            while True:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self.send(request), patience)

        await asyncio.gather(*(again_and_again() for _ in range(at_once)))


def everything(number, **fields):
    return [{"id": f"p{n}", "rule": "-cricket", **fields} for n in range(number)]


async def previews(noisy, _):
    """12 previews with a rule at a time"""
    await noisy.repeat("POST /v1/preview", PREVIEW, 12)


async def abandoned(noisy, _):
    """60 previews, each abandoned after a second"""
    await noisy.repeat("POST /v1/preview", PREVIEW, 60, patience=1)


async def examples(noisy, stream):
    """Previews with 2 MB of examples"""
    texts = [record["text"][:1900] for record in stream.records[:1000]]
    await noisy.repeat("POST /v1/preview", {"examples": texts}, 4)


async def pages(noisy, stream):
    """50 inbox pages at a time"""
    await noisy.ask("POST /v1/profiles", everything(5))
    await stream.publish(100)
    await noisy.repeat("GET /", at_once=50)


async def metadata(noisy, stream):
    """20 profiles for everything, with 60 kB of metadata"""
    await noisy.ask("POST /v1/profiles", everything(20, metadata={"k": "x" * 60_000}))
    await stream.publish(1000)
    await noisy.repeat("GET /v1/alerts?limit=1000", at_once=4)


async def profiles(noisy, stream):
    """1,000 profiles for everything"""
    await noisy.ask("POST /v1/profiles", everything(1000))
    await stream.publish(1000)
    await noisy.repeat("GET /")


async def webhooks(noisy, stream):
    """200 webhooks that each get every document"""
    await noisy.ask("POST /v1/profiles", everything(1))
    with Receiver() as receiver:
        receiver.requests = receiver.accepted = _Discarded()
        for number in range(200):
            hook = {"kind": "webhook", "address": f"{receiver.url}/{number}"}
            await noisy.ask("POST /v1/destinations", hook)
        await stream.publish(1000)
        await asyncio.Future()


async def streams(noisy, stream):
    """300 event streams from the start that nobody reads"""
    await noisy.ask("POST /v1/profiles", everything(20))
    await stream.publish(1000)
    opened = [socket.create_connection(noisy.address) for _ in range(300)]
    try:
        for each in opened:
            each.sendall(noisy.request("GET /v1/alerts/stream?after=0"))
        await asyncio.Future()
    finally:
        for each in opened:
            each.close()


WAYS = {
    way.__name__: way
    for way in (previews, abandoned, examples, pages, metadata, profiles, webhooks, streams)
}


class _Discarded(list):
    def append(self, _):
        pass


class Stream:
    """The publisher."""

    def __init__(self, client, records):
        self.client, self.records = client, records
        self._next, self._numbers = cycle(records), count()

    async def publish(self, number):
        batch = [
            record | {"id": f"n{next(self._numbers)}"} for record in islice(self._next, number)
        ]
        await self.client.ask("POST /v1/documents", batch)

    async def seconds_to_webhook(self, receiver):
        began, heard = time.perf_counter(), len(receiver.requests)
        await self.client.ask("POST /v1/documents", {"title": f"zanzibar {next(self._numbers)}"})
        while len(receiver.requests) == heard:
            await asyncio.sleep(0.005)
        return time.perf_counter() - began


async def read(quiet, stream, receiver, process):
    """The seconds of each inbox, vote and explain; of the slowest webhook; the most megabytes."""
    seconds, hooks, memory = [], [], []
    for number, record in enumerate(random.sample(stream.records, ROUNDS)):
        vote = {"profile_id": "gold", "document_id": record["id"], "relevant": None}
        about = httpx.QueryParams(profile_id="wheat", document_id=record["id"])
        for request in ("GET /",), ("POST /v1/feedback", vote), (f"GET /v1/explain?{about}",):
            await asyncio.sleep(random.uniform(0.02, 0.08))
            seconds.append(await quiet.ask(*request))
            memory.append(process.memory_info().rss / 1e6)
        if number % 10 == 9:
            hooks.append(await stream.seconds_to_webhook(receiver))
    return np.reshape(seconds, (-1, 3)), max(hooks), max(memory)


@asynccontextmanager
async def beside(work):
    task = asyncio.create_task(work)
    await asyncio.sleep(1)
    yield
    assert not task.done(), task.result()
    task.cancel()
    await asyncio.wait([task])


async def measure(server, tokens, records, receiver, ways):
    quiet = Client(server, tokens["quiet"])
    stream = Stream(Client(server, server.client.headers["authorization"].split()[1]), records)
    hook = {"kind": "webhook", "address": receiver.url, "profiles": ["hook"]}
    await quiet.ask("POST /v1/destinations", hook)
    await quiet.ask("POST /v1/preview", PREVIEW)  # so that every kernel is loaded
    *_, idle_memory = await read(quiet, stream, receiver, server.process)
    headings = (f"{name} ÷ idle" for name in ("Inbox", "Vote", "Explain"))
    table = Table("The other reader", *headings, "Slowest, ms", "Webhook, s", "Memory ÷ idle")
    for name in ways:
        idle, *_ = await read(quiet, stream, receiver, server.process)
        async with beside(WAYS[name](Client(server, tokens[name]), stream)):
            busy, webhook, memory = await read(quiet, stream, receiver, server.process)
        server.ask("DELETE", f"/v1/users/{name}")
        ratios = np.median(busy, axis=0) / np.median(idle, axis=0)
        table.row(WAYS[name].__doc__, *ratios, 1000 * busy.max(), webhook, memory / idle_memory)
    medians = ", ".join(f"{1000 * each:.0f}" for each in np.median(idle, axis=0))
    print(f"\nIdle: medians of {medians} ms, and {idle_memory:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    ways, load = parser.parse_args().ways, workload("reuters")
    records = [*load.records("history"), *load.records("stream")]
    with TemporaryDirectory() as folder, Receiver() as receiver:
        server = Server(Path(folder), allowed_networks="127.0.0.1")
        tokens = prepare(server.database, records)
        server.start()
        try:
            server.ask("GET", "/healthz")
            asyncio.run(measure(server, tokens, records, receiver, ways))
        finally:
            server.kill()


if __name__ == "__main__":
    main()
