"""What one reader gets from a server while another does their worst, within the default quotas.

The quiet reader opens the inbox, votes and asks why, with a pause before each request, and now and
then a story arrives for their webhook. Each median is divided by that on the idle server just
before. Memory is the most that the server held, divided by its size before the first noise.
"""

import argparse
import asyncio
import multiprocessing
import random
import re
import socket
import time
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import orjson
import uvloop

from benchmarks.soak import TOKEN, Server
from benchmarks.timing import Table
from benchmarks.workloads import workload
from filter_service import Document, FilterService, Profile
from filter_service.accounts import Accounts
from tests.doubles.receiver import Receiver

QUERIES = ["crude oil", "wheat", "interest rates", "coffee", "gold", "trade deficit"]
PREVIEW = {"query": "oil prices", "rule": "(~price OR opec) -olive"}
LARGE = {"notes": "x" * 60_000}
PATIENCE_SECONDS = 60

processes = multiprocessing.get_context("forkserver")


class Client:
    """Bare sockets: an HTTP library would take more processor time than the server does."""

    def __init__(self, port, token):
        self.address, self.token = ("127.0.0.1", port), token

    def request(self, line, body=None):
        content = b"" if body is None else orjson.dumps(body)
        head = f"{line} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {self.token}\r\n"
        head += f"Connection: close\r\nContent-Length: {len(content)}\r\n\r\n"
        return head.encode() + content

    async def send(self, request):
        """Returns once the whole answer has come. Anything but success is an error."""
        reader, writer = await asyncio.open_connection(*self.address)
        try:
            writer.write(request)
            if not (status := await reader.readline()).startswith(b"HTTP/1.1 2"):
                raise RuntimeError(request[:40], status, await reader.read(2000))
            while await reader.read(1 << 20):
                pass
        finally:
            writer.close()

    async def ask(self, line, body=None):
        """Gives the seconds that it took."""
        began = time.perf_counter()
        await self.send(self.request(line, body))
        return time.perf_counter() - began


class Noise(Client):
    """The noisy reader and a publisher. Each way prepares, and ends with `begin`."""

    def __init__(self, port, token, records):
        super().__init__(port, token)
        self.records, self.begun = records, processes.Event()
        self._publisher = Client(port, TOKEN)

    def make(self, way):
        uvloop.run(way(self))

    async def begin(self, *work):
        self.begun.set()
        await asyncio.gather(*work, asyncio.Future())

    async def subscribe_to_everything(self, number, **fields):
        profiles = [{"id": f"p{n}", "rule": "-cricket", **fields} for n in range(number)]
        await self.ask("POST /v1/profiles", profiles)

    async def publish(self, number):
        await self._publisher.ask("POST /v1/documents", self.records[:number])

    async def repeat(self, line, body=None, at_once=1, patience=None):
        request = self.request(line, body)

        async def again_and_again():
            while True:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self.send(request), patience)

        await asyncio.gather(*(again_and_again() for _ in range(at_once)))

    async def add_webhooks(self, number, seconds_to_answer):
        async def receive(reader, writer):
            with suppress(asyncio.IncompleteReadError, ConnectionError):
                while head := await reader.readuntil(b"\r\n\r\n"):
                    await reader.readexactly(int(re.search(rb"(?i)length: (\d+)", head)[1]))
                    await asyncio.sleep(seconds_to_answer)
                    writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")
            writer.close()

        self._receiver = await asyncio.start_server(receive, "127.0.0.1", 0, backlog=2048)
        url = f"http://127.0.0.1:{self._receiver.sockets[0].getsockname()[1]}"
        for n in range(number):
            await self.ask("POST /v1/destinations", {"kind": "webhook", "address": f"{url}/{n}"})


async def previews(noise):
    """12 previews with a rule at a time"""
    await noise.begin(noise.repeat("POST /v1/preview", PREVIEW, 12))


async def abandoned(noise):
    """60 previews at a time, each abandoned after a second"""
    await noise.begin(noise.repeat("POST /v1/preview", PREVIEW, 60, patience=1))


async def pages(noise):
    """50 inbox pages at a time"""
    await noise.subscribe_to_everything(5)
    await noise.publish(100)
    await noise.begin(noise.repeat("GET /", at_once=50))


async def metadata(noise):
    """20 profiles for everything with 60 kB of metadata; 1,000 documents"""
    await noise.subscribe_to_everything(20, metadata=LARGE)
    await noise.begin(noise.publish(1000), noise.repeat("GET /v1/alerts?limit=1000", at_once=4))


async def profiles(noise):
    """1,000 profiles for everything; 1,000 documents"""
    await noise.subscribe_to_everything(1000)
    await noise.begin(noise.publish(1000), noise.repeat("GET /"))


async def rules(noise):
    """1,000 stemmed and prefix rules, added and erased in turn"""
    rules = [{"id": n, "rule": f"~price OR w{n}*", "metadata": {"k": "v"}} for n in range(1000)]

    async def add_and_erase():
        while True:
            await noise.ask("POST /v1/profiles", rules)
            await noise.ask("DELETE /v1/profiles?metadata.k=v")

    await noise.begin(add_and_erase())


async def webhooks(noise):
    """200 healthy webhooks, with 1,000 alerts each"""
    await noise.subscribe_to_everything(20)
    await noise.add_webhooks(200, seconds_to_answer=0)
    await noise.begin(noise.publish(50))


async def hanging(noise):
    """200 webhooks that hang, with 60 kB of metadata"""
    await noise.subscribe_to_everything(20, metadata=LARGE)
    await noise.add_webhooks(200, seconds_to_answer=3600)
    await noise.begin(noise.publish(50))


async def streams(noise):
    """300 event streams of 20,000 alerts that nobody reads"""
    await noise.subscribe_to_everything(20)
    await noise.publish(1000)
    opened = [socket.create_connection(noise.address) for _ in range(300)]
    for each in opened:
        each.sendall(noise.request("GET /v1/alerts/stream?after=0"))
    await noise.begin()


_WAYS = previews, abandoned, pages, metadata, profiles, rules, webhooks, hanging, streams
WAYS = {way.__name__: way for way in _WAYS}


class QuietReader(Client):
    def __init__(self, port, token, records, receiver):
        super().__init__(port, token)
        self._ids, self._receiver = [record["id"] for record in records], receiver
        self._publisher, self._stories, self._chance = (
            Client(port, TOKEN),
            count(),
            random.Random(1),
        )

    async def read(self, rounds):
        """Gives the seconds of each inbox, vote and explain, and of the slowest webhook."""
        seconds, hooks = [], []
        for number, document in enumerate(self._chance.sample(self._ids, rounds), 1):
            vote = {"profile_id": "gold", "document_id": document, "relevant": False}
            about = httpx.QueryParams(profile_id="wheat", document_id=document)
            for request in ("GET /",), ("POST /v1/feedback", vote), (f"GET /v1/explain?{about}",):
                await asyncio.sleep(self._chance.uniform(0.02, 0.08))
                seconds.append(await self.ask(*request))
            if number % 10 == 0:
                hooks.append(await self._seconds_to_webhook())
        return np.reshape(seconds, (-1, 3)), max(hooks)

    async def _seconds_to_webhook(self):
        began, heard = time.perf_counter(), len(self._receiver.requests)
        story = {"title": f"zanzibar {next(self._stories)}"}
        await self._publisher.ask("POST /v1/documents", story)
        async with asyncio.timeout(PATIENCE_SECONDS):
            while len(self._receiver.requests) == heard:
                await asyncio.sleep(0.005)
        return time.perf_counter() - began


@contextmanager
def beside(noise, way):
    """The noise has a process of its own, so that it delays no clock of the quiet reader's."""
    process = processes.Process(target=noise.make, args=[way])
    process.start()
    try:
        yield
        if not process.is_alive():
            raise RuntimeError(f"the noise of {way.__name__} has failed")
    finally:
        process.kill()
        process.join()


async def with_most_memory(process, work):
    task, most = asyncio.ensure_future(work), 0
    while not task.done():
        most = max(most, process.memory_info().rss)
        await asyncio.wait([task], timeout=0.02)
    return task.result(), most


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


async def measure(server, tokens, records, receiver, chosen):
    port = server.client.base_url.port
    quiet = QuietReader(port, tokens["quiet"], records, receiver)
    hook = {"kind": "webhook", "address": receiver.url, "profiles": ["hook"]}
    await quiet.ask("POST /v1/destinations", hook)
    await quiet.ask("POST /v1/preview", PREVIEW)  # so that every kernel is loaded
    _, idle_memory = await with_most_memory(server.process, quiet.read(10))

    async def read_once_begun(noise):
        await asyncio.to_thread(noise.begun.wait, PATIENCE_SECONDS)
        return await quiet.read(chosen.rounds)

    headings = (f"{name} ÷ idle" for name in ("Inbox", "Vote", "Explain"))
    table = Table("The other reader", *headings, "Slowest, s", "Webhook, s", "Memory ÷ idle")
    for name in chosen.ways:
        idle = np.median((await quiet.read(chosen.rounds))[0], axis=0)
        new = [each | {"id": f"{name} {each['id']}"} for each in random.sample(records, 1000)]
        with beside(noise := Noise(port, tokens[name], new), WAYS[name]):
            (busy, webhook), memory = await with_most_memory(server.process, read_once_begun(noise))
        server.ask("DELETE", f"/v1/users/{name}")
        ratios = np.median(busy, axis=0) / idle
        table.row(WAYS[name].__doc__, *ratios, busy.max(), webhook, memory / idle_memory)
    medians = ", ".join(f"{1000 * each:.0f}" for each in idle)
    print(f"\nIdle, with {len(records):,} documents: {medians} ms, and {idle_memory / 1e6:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    parser.add_argument("--rounds", type=int, choices=range(10, 101, 10), default=30)
    chosen, load = parser.parse_args(), workload("reuters")
    records = [*load.records("history"), *load.records("stream")]
    random.seed(1)
    with TemporaryDirectory() as folder, Receiver() as receiver:
        server = Server(Path(folder), allowed_networks="127.0.0.1")
        tokens = prepare(server.database, records)
        server.start()
        try:
            server.ask("GET", "/healthz")
            uvloop.run(measure(server, tokens, records, receiver, chosen))
        finally:
            server.kill()


if __name__ == "__main__":
    main()
