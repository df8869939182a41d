"""A real server under feeds, HTTP, votes and deliveries, killed at random. A fault exits with 1.

Most profiles are rules for one marker word, so the alerts that must exist are known without asking
the server. Kills come in the first and last quarter; the half between shows memory.
"""

import argparse
import json
import os
import random
import re
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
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

    def ask(self, method, path, **options):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                return self.client.request(method, path, **options).raise_for_status()
            time.sleep(0.2)
        raise TimeoutError(f"no answer to {method} {path}")

    def every(self, path, key):
        after = 0
        while after is not None:
            page = self.ask("GET", path, params={"after": after, "limit": 1000}).json()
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
            answer = self.server.ask("POST", "/v1/documents?alerts=true", json=batch).json()
            self.documents |= {document["id"]: document["body"] for document in batch}
            self.answered += answer["alerts"]

    def vote(self, chance):
        while not self.stopped.wait(0.5):
            if recent := self.answered[-50:]:
                pair = chance.choice(LEARNERS), chance.choice(recent)["document_id"]
                relevant = chance.choice([True, False, False, None])
                vote = {"profile_id": pair[0], "document_id": pair[1], "relevant": relevant}
                self.server.ask("POST", "/v1/feedback", json=vote)
                self.votes[pair] = relevant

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
    yield "All alerts", len(stored), max(stored) - len(stored), len(pairs) - len(set(pairs)), 0
    lost = sum(stored.get(alert["id"]) != alert for alert in traffic.answered)
    yield "Alerts in answers", len(traffic.answered), lost, 0, 0
    streamed = [alert["id"] for alert in traffic.streamed]
    due, lost, wrong = compare(stored, streamed)
    yield "Event stream", due, lost, wrong + (streamed != sorted(streamed)), 0

    votes = server.every("/v1/feedback", "votes")
    cast = {(*pair, relevant) for pair, relevant in traffic.votes.items() if relevant is not None}
    found = [(vote["profile_id"], vote["document_id"], vote["relevant"]) for vote in votes]
    yield "Votes", *compare(cast, found), 0

    hooks = [(r.json["data"]["id"], r.headers["webhook-id"]) for r in list(receiver.accepted)]
    hooked = {number for number, alert in stored.items() if alert["profile_id"] in HOOKED}
    yield "Webhooks", *compare_deliveries(hooked, hooks)
    mails = [
        (title, mail.message["message-id"])
        for mail in list(mailbox.mails)
        for title in re.findall(r"^\* (Story \w+)", mail.text, re.MULTILINE)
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


def soak(server, site, receiver, mailbox, chosen):
    chance = random.Random(chosen.seed)
    traffic = Traffic(server, site, chosen.rate)
    signed = Webhook(set_up(server, site, receiver, mailbox))

    def answer(request):
        signed.verify(request.body, request.headers)
        return 503 if random.random() < 0.01 else 200, {}, b""

    receiver.answer = answer
    jobs = traffic.write_feeds, traffic.publish, traffic.vote, traffic.listen
    with ThreadPoolExecutor(len(jobs)) as threads:
        running = [threads.submit(job, random.Random(chance.random())) for job in jobs]
        try:
            kills = kill_often(server, chosen.minutes * 15, chance)
            megabytes = watch_memory(server, chosen.minutes * 30)
            kills += kill_often(server, chosen.minutes * 15, chance)
            traffic.stopped.set()
            for job in running[:-1]:
                job.result()
            wait_until(lambda: not any(r[2] for r in audit(server, traffic, receiver, mailbox)))
            rows = [audit_documents(server, traffic), *audit(server, traffic, receiver, mailbox)]
        finally:
            traffic.stopped.set()
            traffic.finished.set()
            server.kill()
        running[-1].result()
    return kills, megabytes, rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=1)
    parser.add_argument("--rate", type=float, default=15, help="documents a second over HTTP")
    parser.add_argument("--seed", type=int, default=1)
    chosen = parser.parse_args()
    with TemporaryDirectory() as folder, Site() as site, Receiver() as hooks, Mailbox() as mailbox:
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
            kills, megabytes, rows = soak(server, site, hooks, mailbox, chosen)
        finally:
            with suppress(psutil.NoSuchProcess):
                server.process.kill()
            logged = server.log.read_text()
    table = Table("What", "Due", "Lost", "Wrong or repeated", "Sent again under its id")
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
