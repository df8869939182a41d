"""A real server under feeds, HTTP, votes and deliveries, killed at random. A fault exits with 1.

Most profiles are rules for one marker word, so the alerts that must exist are known without asking
the server. Meanwhile documents are withdrawn, users come and are removed, and one reader is noisy.
Kills come in the first and last quarter; the half between shows memory.
"""

import argparse
import json
import os
import random
import re
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from itertools import accumulate, count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import httpx
import psutil
from standardwebhooks import Webhook

from benchmarks.timing import Table
from tests.doubles.mailbox import Mailbox
from tests.doubles.receiver import Receiver
from tests.feeds.site import Site, rss

TOKEN = "the-token-of-the-soak-test"
MARKERS = [f"marker{n}" for n in range(50)]
HOOKED, MAILED = MARKERS[:10], MARKERS[:2]
LEARNERS = [f"word{n}" for n in range(200, 210)]
FEEDS = 5
WORDS = [f"word{n}" for n in range(1, 30_000)]
ZIPF = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
PATIENCE_SECONDS = 300
RETRACTED, LEAVER = "retracted", "leaver"
"""These stand in all that is withdrawn, in all that a removed user had, and in nothing else."""
NOISY_PROFILES = 10


class Server:
    """`filter-service serve` as its own process, and a client that tries until it is answered."""

    def __init__(self, folder, **settings):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.database = folder / "served.db"
        settings |= {"db": self.database, "port": port, "admin_token": TOKEN}
        self.environment = {k: v for k, v in os.environ.items() if "FILTER_SERVICE_" not in k}
        self.environment |= {f"FILTER_SERVICE_{k.upper()}": str(v) for k, v in settings.items()}
        self.log = folder / "server.log"
        self.client = httpx.Client(
            base_url=f"http://127.0.0.1:{port}",
            headers={"Authorization": f"Bearer {TOKEN}"},
            timeout=PATIENCE_SECONDS,
            trust_env=False,
        )

    def start(self):
        program = Path(sys.executable).with_name("filter-service")
        with self.log.open("a") as log:
            self.process = psutil.Popen(
                [program, "serve"], env=self.environment, stdout=subprocess.DEVNULL, stderr=log
            )

    def kill(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"the server ended by itself:\n{self.log.read_text()[-2000:]}")
        self.process.kill()
        self.process.wait()

    def ask(self, method, path, allow=(), **options):
        """`allow` has the refusals that are no fault, such as those of a repeat after a kill."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                answer = self.client.request(method, path, **options)
                return answer if answer.status_code in allow else answer.raise_for_status()
            time.sleep(0.2)
        raise TimeoutError(f"no answer to {method} {path}")

    def add_user(self, name):
        """Gives the headers of their requests."""
        self.ask("POST", "/v1/users", allow=[422], json={"name": name})
        secret = self.ask("POST", "/v1/tokens", json={"user": name, "name": name}).json()["secret"]
        return {"Authorization": f"Bearer {secret}"}

    def every(self, path, key, **options):
        after = 0
        while after is not None:
            page = self.ask("GET", path, params={"after": after, "limit": 1000}, **options).json()
            yield from page[key]
            after = page["next"]


class Traffic:
    """Users and sources, with a record of what each was promised and what each was shown."""

    def __init__(self, server, site, rate):
        self.server, self.site, self.rate = server, site, rate
        self.stopped, self.finished = threading.Event(), threading.Event()
        self.expected = set()
        """The marker and title of each alert that a rule must give."""
        self.documents, self.votes, self.answered, self.streamed = {}, {}, [], []
        self.withdrawn = set()
        """Their ids, which are also their names."""
        self.entries = [[self.story(random, "old", record=False)] for _ in range(FEEDS)]
        for number, entries in enumerate(self.entries):
            site.pages[f"/{number}.xml"] = lambda request, e=entries: self.feed(request, e)

    def story(self, chance, name, record=True):
        markers = chance.sample(MARKERS, 2)
        if record:
            self.expected.update((marker, f"Story {name}") for marker in markers)
        words = chance.choices(WORDS, cum_weights=ZIPF, k=80)
        return {"title": f"Story {name}", "body": " ".join(markers + words)}

    def feed(self, request, entries):
        shown = entries[-PATIENCE_SECONDS // 3 :]
        tag = f'"{shown[-1]["title"]}"'
        unchanged = request.headers.get("if-none-match") == tag
        return (304, {}, b"") if unchanged else (200, {"etag": tag}, rss(shown))

    def write_feeds(self, chance):
        for number in count():
            if self.stopped.wait(0.6):
                return
            entry = self.story(chance, f"f{number}") | {"guid": f"entry-{number}"}
            self.entries[number % FEEDS].append(entry)

    def publish(self, chance):
        names = (f"h{number}" for number in count())
        batch = []
        while not self.stopped.wait(len(batch) / self.rate):
            edits = [old | {"body": old["body"] + " corrected"} for old in batch[1:2]]
            new = [next(names) for _ in range(chance.randint(1, 15))]
            batch = [self.story(chance, name) | {"id": name} for name in new] + edits
            sent = (
                [*batch, self.retraction(chance, next(names))] if chance.random() < 0.3 else batch
            )
            answer = self.server.ask("POST", "/v1/documents?alerts=true", json=sent).json()
            self.documents |= {document["id"]: document["body"] for document in batch}
            self.answered += answer["alerts"]
            for document in sent[len(batch) :]:
                time.sleep(chance.uniform(0, 0.5))  # before it is delivered, or after
                self.server.ask("DELETE", f"/v1/documents/{document['id']}", allow=[404])

    def retraction(self, chance, name):
        self.withdrawn.add(name)
        story = self.story(chance, name, record=False)
        return story | {"id": name, "body": f"{story['body']} {RETRACTED}"}

    def vote(self, chance):
        while not self.stopped.wait(0.5):
            if recent := self.answered[-50:]:
                pair = chance.choice(LEARNERS), chance.choice(recent)["document_id"]
                relevant = chance.choice([True, False, False, None])
                vote = {"profile_id": pair[0], "document_id": pair[1], "relevant": relevant}
                doomed = pair[1] in self.withdrawn
                self.server.ask("POST", "/v1/feedback", allow=[404] * doomed, json=vote)
                self.votes[pair] = None if doomed else relevant

    def listen(self, _chance):
        while not self.finished.wait(0.2):
            resume = {"last-event-id": str(self.streamed[-1]["id"] if self.streamed else 0)}
            with (
                suppress(httpx.TransportError),
                self.server.client.stream("GET", "/v1/alerts/stream", headers=resume) as events,
            ):
                for line in events.raise_for_status().iter_lines():
                    if line.startswith("data: "):
                        self.streamed.append(json.loads(line[6:]))


class Leavers:
    """Users who get the whole stream, and are removed while they write."""

    def __init__(self, traffic, receiver):
        self.server, self.stopped, self.url = traffic.server, traffic.stopped, receiver.url
        self.removed, self.last_heard = {}, {}
        """By name, when the removal was acknowledged and when their webhook was last called."""
        receiver.answer = self.answer

    def answer(self, request):
        self.last_heard[request.path[1:]] = time.monotonic()
        return 200, {}, b""

    def come_and_go(self, chance):
        for name in (f"{LEAVER}{number}" for number in count()):
            if self.stopped.wait(1):
                return
            own = self.server.add_user(name)
            for kind, address in (
                ("webhook", f"{self.url}/{name}"),
                ("email", f"{name}@example.org"),
            ):
                destination = {"kind": kind, "address": address}
                self.server.ask("POST", "/v1/destinations", [422], json=destination, headers=own)
            with ThreadPoolExecutor(1) as thread:
                writing = thread.submit(self.write, name, own)
                time.sleep(chance.uniform(0, 4))
                self.server.ask("DELETE", f"/v1/users/{name}", allow=[404])
                self.removed[name] = time.monotonic()
                writing.result()

    def write(self, name, own):
        """Ends when their token is refused, as it must be once they are removed."""
        for number in count():
            gone = name in self.removed
            profile = {"id": f"{name}-{number % 3}", "rule": f"-{name}", "metadata": {name: number}}
            answer = self.server.ask("POST", "/v1/profiles", [401, 404], json=profile, headers=own)
            if answer.status_code == 401:
                return
            if gone:
                raise RuntimeError(f"the token of {name} works after their removal")
            time.sleep(0.05)

    def audit(self):
        """A request under way may still arrive. If none ever came, the run has shown nothing."""
        late = sum(self.last_heard.get(name, 0) > at + 2 for name, at in self.removed.items())
        left = late + traces(self.server, LEAVER)[0]
        return "Removed users", len(self.removed), int(not self.last_heard), left, 0


class NoisyReader:
    """Gets everything until their quota is used up, abandons previews and reads no stream."""

    def __init__(self, traffic, quota):
        self.server, self.stopped, self.quota = traffic.server, traffic.stopped, quota
        self.own = self.server.add_user("noisy")
        self.server.ask("PATCH", "/v1/users/noisy/quotas", json={"alerts_per_day": quota})
        everything = {"rule": f"-{RETRACTED[:-1]}*", "metadata": {"notes": "x" * 2000}}
        profiles = [{"id": number, **everything} for number in range(NOISY_PROFILES)]
        self.server.ask("POST", "/v1/profiles", json=profiles, headers=self.own)

    def pester(self, chance):
        client, stream = self.server.client, "/v1/alerts/stream?after=0"
        while not self.stopped.wait(0.5):
            with suppress(httpx.TransportError), ExitStack() as unread:
                for _ in range(10):
                    unread.enter_context(client.stream("GET", stream, headers=self.own))
                for _ in range(10):
                    draft = {"query": chance.choice(LEARNERS), "rule": "~word1 -word2*"}
                    patience = chance.uniform(0.01, 0.5)
                    with suppress(httpx.TimeoutException):
                        client.post("/v1/preview", json=draft, headers=self.own, timeout=patience)

    def audit(self):
        """Midnight may fall into the run."""
        alerts = self.server.every("/v1/alerts", "alerts", headers=self.own)
        days = Counter((a["created"][:10], a["profile_id"], a["document_id"]) for a in alerts)
        most = max(Counter(day for day, *_ in days).values(), default=0)
        wrong = max(most - self.quota, 0) + days.total() - len(days)
        return "The noisy reader's quota", self.quota, max(self.quota - most, 0), wrong, 0


def traces(server, word):
    """How often the word stands in the database's contents, and how often in its files."""
    with TemporaryDirectory() as folder, closing(sqlite3.connect(server.database)) as database:
        database.execute("VACUUM INTO ?", [str(compact := Path(folder, "compact.db"))])
        held = compact.read_bytes().count(word.encode())
    files = server.database, Path(f"{server.database}-wal")
    return held, sum(file.read_bytes().count(word.encode()) for file in files)


def set_up(server, site, receiver, mailbox):
    """Gives the webhook's secret."""
    rules = [{"id": marker, "rule": marker} for marker in MARKERS]
    server.ask("POST", "/v1/profiles", json=rules + [{"id": w, "query": w} for w in LEARNERS])
    for number in range(FEEDS):
        server.ask("POST", "/v1/feeds", json={"url": f"{site.url}/{number}.xml"})
    hook = {"kind": "webhook", "address": receiver.url, "profiles": HOOKED}
    mail = {"kind": "email", "address": "reader@example.org", "profiles": MAILED}
    secret = server.ask("POST", "/v1/destinations", json=hook).json()["secret"]
    server.ask("POST", "/v1/destinations", json=mail)
    wait_until(lambda: mailbox.mails)
    server.client.post(mailbox.mails.pop().links("Confirm")[0]).raise_for_status()
    return secret


def kill_often(server, seconds, chance):
    """A third of the kills strike while the server starts. Gives their number."""
    deadline, kills = time.monotonic() + seconds, 0
    while time.monotonic() < deadline:
        if chance.random() > 1 / 3:
            server.ask("GET", "/healthz")
            time.sleep(chance.uniform(0, 8))
        time.sleep(chance.uniform(0, 3))
        server.kill()
        server.start()
        kills += 1
    return kills


def watch_memory(server, seconds):
    """The median megabytes in each fifth of the time."""
    server.ask("GET", "/healthz")
    samples = []
    for _ in range(100):
        time.sleep(seconds / 100)
        samples.append(server.process.memory_info().rss / 1e6)
    return [median(samples[start : start + 20]) for start in range(0, 100, 20)]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS / 2
    while not condition() and time.monotonic() < deadline:
        time.sleep(2)


def audit(server, traffic, receiver, mailbox):
    """For each channel: how many were due, lost, wrong or repeated, and resent under one id."""
    stored = {alert["id"]: alert for alert in server.every("/v1/alerts", "alerts")}
    ruled = [(a["profile_id"], a["title"]) for a in stored.values() if a["profile_id"] in MARKERS]
    pairs = [(alert["profile_id"], alert["title"]) for alert in stored.values()]
    yield "Alerts of rules", *compare(traffic.expected, ruled), 0
    yield "All alerts", len(stored), 0, len(pairs) - len(set(pairs)), 0

    def stays(alert):
        """The others may have gone out before their withdrawal."""
        return alert["document_id"] not in traffic.withdrawn

    answered = list(filter(stays, traffic.answered))
    yield "Alerts in answers", len(answered), sum(stored.get(a["id"]) != a for a in answered), 0, 0
    shown = sum(not stays(alert) for alert in stored.values())
    yield "Withdrawn documents", len(traffic.withdrawn), 0, shown + traces(server, RETRACTED)[0], 0
    streamed = [alert["id"] for alert in traffic.streamed if stays(alert)]
    due, lost, wrong = compare(stored, streamed)
    yield "Event stream", due, lost, wrong + (streamed != sorted(streamed)), 0

    votes = server.every("/v1/feedback", "votes")
    cast = {(*pair, relevant) for pair, relevant in traffic.votes.items() if relevant is not None}
    found = [(vote["profile_id"], vote["document_id"], vote["relevant"]) for vote in votes]
    yield "Votes", *compare(cast, found), 0

    sent = ((r.json["data"], r.headers["webhook-id"]) for r in list(receiver.accepted))
    hooks = [(alert["id"], name) for alert, name in sent if stays(alert)]
    hooked = {number for number, alert in stored.items() if alert["profile_id"] in HOOKED}
    yield "Webhooks", *compare_deliveries(hooked, hooks)
    mails = [
        (title, mail.message["message-id"])
        for mail in list(mailbox.mails)
        for title in re.findall(r"^\* (Story \w+)", mail.text, re.MULTILINE)
        if title.split()[1] not in traffic.withdrawn
    ]
    mailed = {title for marker, title in traffic.expected if marker in MAILED}
    yield "Stories by e-mail", *compare_deliveries(mailed, mails)


def compare(due, found):
    counts = Counter(found)
    wrong = sum(times - (one in due) for one, times in counts.items())
    return len(due), len(set(due) - set(counts)), wrong


def compare_deliveries(due, sent):
    """What is sent twice under one id is allowed. Under two ids it is a repeat."""
    return *compare(due, [what for what, _ in set(sent)]), len(sent) - len(set(sent))


def audit_documents(server, traffic):
    texts = (server.ask("GET", f"/v1/documents/{id}").json()["text"] for id in traffic.documents)
    return "Documents over HTTP", *compare(set(traffic.documents.values()), texts), 0


def soak(server, site, receiver, leavers_receiver, mailbox, chosen):
    chance = random.Random(chosen.seed)
    traffic = Traffic(server, site, chosen.rate)
    signed = Webhook(set_up(server, site, receiver, mailbox))
    leavers = Leavers(traffic, leavers_receiver)
    noisy = NoisyReader(traffic, quota=round(NOISY_PROFILES * chosen.rate * chosen.minutes * 10))

    def answer(request):
        signed.verify(request.body, request.headers)
        return 503 if random.random() < 0.01 else 200, {}, b""

    def channels():
        return [*audit(server, traffic, receiver, mailbox), leavers.audit()]

    receiver.answer = answer
    jobs = [traffic.write_feeds, traffic.publish, traffic.vote, leavers.come_and_go, noisy.pester]
    jobs.append(traffic.listen)  # the last, since it goes on until the audit
    with ThreadPoolExecutor(len(jobs)) as threads:
        running = [threads.submit(job, random.Random(chance.random())) for job in jobs]
        try:
            kills = kill_often(server, chosen.minutes * 15, chance)
            megabytes = watch_memory(server, chosen.minutes * 30)
            kills += kill_often(server, chosen.minutes * 15, chance)
            traffic.stopped.set()
            for job in running[:-1]:
                job.result()
            wait_until(lambda: not any(lost or wrong for _, _, lost, wrong, _ in channels()))
            rows = [audit_documents(server, traffic), *channels(), noisy.audit()]
            fragments = sum(traces(server, word)[1] for word in (LEAVER, RETRACTED))
        finally:
            traffic.stopped.set()
            traffic.finished.set()
            server.kill()
        running[-1].result()
    print(f"{fragments} fragments of what was erased, in the unused space of SQLite's pages")
    return kills, megabytes, rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=1)
    parser.add_argument("--rate", type=float, default=15, help="documents a second over HTTP")
    parser.add_argument("--seed", type=int, default=1)
    chosen = parser.parse_args()
    with (
        TemporaryDirectory() as folder,
        Site() as site,
        Receiver() as hooks,
        Receiver() as leavers_hooks,
        Mailbox() as mailbox,
    ):
        server = Server(
            Path(folder),
            allowed_networks="127.0.0.1",
            feed_interval_seconds=3,
            delivery_burst_seconds=0,
            delivery_lease_seconds=3,
            log_level="warning",
            **mailbox.settings,
        )
        server.start()
        try:
            kills, megabytes, rows = soak(server, site, hooks, leavers_hooks, mailbox, chosen)
        finally:
            with suppress(psutil.NoSuchProcess):
                server.process.kill()
            logged = server.log.read_text()
    table = Table("What", "Due", "Lost", "Wrong, repeated or left", "Sent again under its id")
    for row in rows:
        table.row(*row)
    print(f"\n{kills} kills in {chosen.minutes:g} minutes")
    print("MB in each fifth of the unbroken half:", *(f"{size:.0f}" for size in megabytes))
    errors = [line for line in logged.splitlines() if '"error"' in line or "Traceback" in line]
    print(f"{len(errors)} errors in the server's log", *errors[:5], sep="\n")
    # A short run ends before the kernels are loaded and the caches have filled.
    flat = chosen.minutes < 10 or megabytes[-1] < 1.05 * megabytes[2]
    sys.exit(not flat or bool(errors) or any(lost or wrong for _, _, lost, wrong, _ in rows))


if __name__ == "__main__":
    main()
