"""Three workers on six partitions, while everything that can fail does."""

import itertools
import signal
import threading
from contextlib import ExitStack, contextmanager, suppress

import httpx
import orjson
import psycopg
import pytest

from filter_service import Document, FilterService
from filter_service.core.epochs import RunningStatistics
from filter_service.db.counters import read_counters
from tests.kafka.rig import Rig
from tests.kafka.stream import HISTORY, STREAM, documents_and_profiles
from tests.servers.process import free_ports, wait_until

TOKEN = "a-token-for-this-test-only-0123456789"
PATIENCE = 400


class Cluster:
    """The processes of one service, and the ways to harm them. Each is done in mid-stream."""

    def __init__(self, rig, postgres, folder, stack):
        self.rig, self.postgres, self.folder, self.stack = rig, postgres, folder, stack
        self.workers = {}
        self.names = (f"worker{n}" for n in itertools.count())
        [self.port] = free_ports(1)
        self.start_server()
        for _ in range(3):
            self.add_worker()
        wait_until(
            lambda: all("assigned" in self.log(name) for name in self.workers), "3", PATIENCE
        )

    def log(self, name):
        return (self.folder / name).read_text()

    def start_server(self):
        serving = self.rig.process(
            self.folder / "server", "serve", port=self.port, admin_token=TOKEN
        )
        self.server = self.stack.enter_context(serving)

    def stored(self):
        return sum(self.rig.stored_offsets().values())

    def begin(self, send):
        """Send, and return as soon as the first of it is stored."""
        before = self.stored()
        send()
        wait_until(lambda: self.stored() > before, "progress", PATIENCE, interval=0.01)

    def add_worker(self):
        name = next(self.names)
        url = f"{self.rig.database}?application_name={name}"
        process = self.rig.process(self.folder / name, "worker", db=url)
        self.workers[name] = self.stack.enter_context(process)

    def leader(self):
        """The worker that sends the alerts."""

        def leads(name):
            return f"{self.rig.documents}:0" in self.log(name).rpartition("assigned")[2]

        return wait_until(lambda: next(filter(leads, self.workers), None), "a leader", PATIENCE)

    def kill_the_leader(self, send):
        self.begin(send)
        self.workers.pop(self.leader()).kill()
        self.add_worker()

    def freeze_the_leader(self, send):
        self.begin(send)
        with self.frozen(self.leader()):
            self.rig.settle(seconds=PATIENCE)

    def freeze_a_worker_that_holds_the_write_lock(self, send):
        queued = """SELECT application_name FROM pg_stat_activity
            WHERE wait_event_type = 'Lock' AND application_name LIKE 'worker%'"""
        with (
            psycopg.connect(self.rig.database) as holder,
            psycopg.connect(self.rig.database, autocommit=True) as observer,
        ):
            holder.execute("SELECT * FROM counters FOR UPDATE")
            send()
            [name] = wait_until(lambda: observer.execute(queued).fetchone(), "a queue", PATIENCE)
            with self.frozen(name):
                holder.rollback()
                self.rig.settle(seconds=PATIENCE)
        assert "idle-in-transaction timeout" in self.postgres.log.read_text()

    def add_a_fourth(self, send):
        self.begin(send)
        self.add_worker()

    def restart_the_broker(self, send):
        self.begin(send)
        self.rig.kafka.stop()
        self.rig.kafka.start()

    def restart_postgresql(self, send):
        self.begin(send)
        self.postgres.stop()
        wait_until(lambda: "waiting for it" in self.log(self.leader()), "a warning", PATIENCE)
        self.postgres.start()

    def kill_the_server_and_stop_a_worker(self, send):
        self.begin(send)
        self.server.kill()
        self.server.wait()
        self.start_server()
        leaving = self.workers.pop(self.leader())
        leaving.terminate()
        assert leaving.wait(PATIENCE) == 0

    def nothing(self, send):
        send()

    @contextmanager
    def frozen(self, name):
        self.workers[name].send_signal(signal.SIGSTOP)
        yield
        self.workers[name].send_signal(signal.SIGCONT)


FAULTS = [
    Cluster.kill_the_leader,
    Cluster.freeze_the_leader,
    Cluster.freeze_a_worker_that_holds_the_write_lock,
    Cluster.add_a_fourth,
    Cluster.restart_the_broker,
    Cluster.restart_postgresql,
    Cluster.kill_the_server_and_stop_a_worker,
    Cluster.nothing,
]


@contextmanager
def event_stream(port):
    """The ids that a client receives which resumes after every break."""
    ids, done = [], threading.Event()

    def follow():
        while not done.wait(0.2):
            headers = {
                "Authorization": f"Bearer {TOKEN}",
                "Last-Event-ID": str(ids[-1] if ids else 0),
            }
            url = f"http://127.0.0.1:{port}/v1/alerts/stream"
            with (
                suppress(httpx.TransportError),
                httpx.stream("GET", url, headers=headers, timeout=3, trust_env=False) as response,
            ):
                for line in response.iter_lines():
                    if line.startswith("data:"):
                        ids.append(orjson.loads(line[5:])["id"])

    thread = threading.Thread(target=follow)
    thread.start()
    try:
        yield ids
    finally:
        done.set()
        thread.join()


def edited(document, version):
    return document | {"text": f"{document['text']} correction{version}"}


def counted(service):
    with service.database.read() as connection:
        counters = read_counters(connection)
        statistics = RunningStatistics().catch_up(connection, counters)
    return counters.documents, statistics.documents, statistics.counters.tobytes()


def pairs(alerts, kind):
    return {(one.profile_id, one.document_id) for one in alerts if one.profile_id.startswith(kind)}


@pytest.mark.timeout(3600)
def test_nothing_is_lost_or_repeated(kafka, postgres, postgres_url, tmp_path):
    history, stream, profiles = documents_and_profiles()
    options = {"kafka_partitions": 6, "kafka_session_timeout": 6, "kafka_batch_size": 100}
    with ExitStack() as stack:
        rig = stack.enter_context(Rig(kafka, postgres_url, **options))
        alone = stack.enter_context(FilterService.open(":memory:"))
        for service in (rig.service, alone):
            service.publish((Document(**one) for one in history), history=True)
            service.subscribe(profiles)
        cluster = Cluster(rig, postgres, tmp_path, stack)
        streamed = stack.enter_context(event_stream(cluster.port))

        votes, texts, size = {}, {}, STREAM // len(FAULTS)
        for step, fault in enumerate(FAULTS):
            part = stream[step * size : (step + 1) * size]
            chosen = part[:: size // 20]
            records = part + [edited(one, 1) for one in chosen]

            def send(chosen=chosen, records=records):
                cast = [{"profile_id": "rule0", "document_id": one["id"]} for one in chosen]
                rig.send(rig.feedback, *(v | {"relevant": r} for r in (False, True) for v in cast))
                rig.send(rig.documents, *records, partition=None)

            fault(cluster, send)
            # The next fault is free to replay all this, which must not undo what comes here.
            rig.settle(seconds=PATIENCE)
            votes.update({one["id"]: True for one in chosen})
            texts |= {one["id"]: edited(one, 1)["text"] for one in chosen}
            wait_until(lambda: len(list(rig.service.votes())) == len(votes), "votes", PATIENCE)
            alone.publish(Document(**one) for one in records)
            for one in chosen[::2]:
                rig.service.feedback("rule0", one["id"], False)
                votes[one["id"]], texts[one["id"]] = False, edited(one, 2)["text"]
                for service in (rig.service, alone):
                    service.publish(Document(**edited(one, 2)))

        rig.settle(seconds=PATIENCE)
        alerts, expected = list(rig.service.alerts()), list(alone.alerts())
        wait_until(lambda: streamed[-1:] == [alerts[-1].id], "the event stream", PATIENCE)
        assert all(worker.poll() is None for worker in cluster.workers.values())

        assert counted(rig.service)[1] == HISTORY + STREAM
        assert counted(rig.service) == counted(alone)
        assert {vote.document_id: vote.relevant for vote in rig.service.votes()} == votes
        assert {name: one.text for name, one in rig.service.documents(texts).items()} == texts
        assert rig.values(rig.dead_letters) == []
        sent = rig.values(rig.alerts)

    assert len(pairs(alerts, "")) == len(alerts)
    assert pairs(alerts, "rule") == pairs(expected, "rule")
    ours, theirs = pairs(alerts, "cosine"), pairs(expected, "cosine")
    both = len(ours & theirs)
    agreement = both / max(len(ours), len(theirs))
    print(
        f"Rule alerts: {len(pairs(alerts, 'rule')):,}. Numeric: {len(ours):,} here, "
        f"{len(theirs):,} undisturbed, {both:,} in both ({agreement:.1%}). "
        f"Sent twice: {len(sent) - len(alerts):,} of {len(alerts):,}."
    )
    assert min(len(pairs(alerts, "rule")), len(ours)) > 2000
    assert agreement >= 0.98
    assert {(one["id"], one["profile_id"], one["document_id"]) for one in sent} == {
        (one.id, one.profile_id, one.document_id) for one in alerts
    }
    assert streamed == [alert.id for alert in alerts]
