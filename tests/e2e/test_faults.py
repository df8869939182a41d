"""Faults of the disk, the database and the clock, as the command line and the server meet them."""

import json
import resource
import signal
import sqlite3
import time
from contextlib import closing

import httpx
import pytest
import time_machine

from filter_service import FilterService
from filter_service.db.migrations import VERSION_TABLE
from filter_service.feeds import Feeds
from filter_service.feeds import run as poll_feeds
from tests.feeds.site import Site, item
from tests.web.running import eventually, running

DAY = 86_400


def stories(first, last):
    return "".join(
        json.dumps({"id": n, "title": f"oil {n}", "filler": f"{n} " * 1000}) + "\n"
        for n in range(first, last)
    )


@pytest.fixture
def db(run, workspace):
    """Has one profile and one alert. The next stories are in news.jsonl."""
    run("subscribe", "--id", "oil", "--rule", "oil")
    (workspace / "news.jsonl").write_text(stories(0, 1))
    run("publish", "news.jsonl")
    (workspace / "news.jsonl").write_text(stories(1, 1500))
    return workspace / "cli.db"


def limit_files(process, size):
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


needs_prlimit = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")


@needs_prlimit
def test_two_runs_around_a_full_disk_print_each_alert_once(run, start, db):
    process = start("publish", "news.jsonl")
    limit_files(process, 2_500_000)
    out, err = process.communicate()
    assert process.returncode == 1
    assert b"error: cannot use the database" in err and b"Traceback" not in err
    first = [json.loads(line)["id"] for line in out.splitlines()]
    assert first
    assert first + run("publish", "news.jsonl").column("id") == list(range(2, 1501))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_just_after_a_commit_still_prints_its_alerts(run, db, monkeypatch, stop):
    ingest = FilterService.ingest

    def interrupt_first(service, documents, **options):
        service.on_alerts(lambda _: signal.raise_signal(stop))
        ingest(service, documents, **options)

    with monkeypatch.context() as patched:
        patched.setattr(FilterService, "ingest", interrupt_first)
        first = run("publish", "news.jsonl", status=128 + stop).column("id")
    assert first
    assert first + run("publish", "news.jsonl").column("id") == list(range(2, 1501))


@needs_prlimit
def test_a_server_on_a_full_disk_reads_on_and_recovers(start, db, monkeypatch):
    monkeypatch.setenv("FILTER_SERVICE_ADMIN_TOKEN", "a-token-that-is-long-enough")
    server = start("serve", "--port", 0)
    url = server.stdout.readline().split()[1].decode()
    headers = {"Authorization": "Bearer a-token-that-is-long-enough"}
    with httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False) as client:
        assert client.post("/v1/documents", content=stories(1, 3)).status_code == 200
        limit_files(server, 4096)
        vote = {"profile_id": "oil", "document_id": "1", "relevant": True}
        for refused in (
            client.post("/v1/documents", content=stories(3, 5)),
            client.post("/v1/feedback", json=vote),
        ):
            assert (refused.status_code, "retry-after" in refused.headers) == (503, True)
        assert len(client.get("/v1/alerts").json()["alerts"]) == 3
        limit_files(server, resource.RLIM_INFINITY)
        assert client.post("/v1/documents", content=stories(3, 5)).status_code == 200
        alerts = client.get("/v1/alerts").json()["alerts"]
    assert [alert["document_id"] for alert in alerts] == list("01234")


def test_a_locked_database_is_read_and_later_written(run, db, monkeypatch):
    monkeypatch.setattr("filter_service.db.database.LOCK_SECONDS", 0.2)
    with closing(sqlite3.connect(db, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert "locked" in run("feedback", "oil", 0, "up", status=1).err
        assert "locked" in run("publish", "news.jsonl", status=1).err
        assert len(run("alerts").rows) == 1
    assert len(run("publish", "news.jsonl").rows) == 1499


def from_the_future(db):
    with closing(sqlite3.connect(db)) as connection, connection:
        connection.execute(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (from_the_future, "newer release"),
        (lambda db: db.write_bytes(db.read_bytes()[:20_000]), "restore a backup"),
        (lambda db: db.write_bytes(b"x" * 100 + db.read_bytes()[100:]), "restore a backup"),
    ],
    ids=["newer", "cut short", "overwritten"],
)
def test_an_unusable_database_is_named_and_left_alone(run, db, spoil, message):
    spoil(db)
    before = db.read_bytes()
    for command in "alerts", "publish news.jsonl", "serve --port 0", "backup copy.db", "export":
        assert message in run(*command.split(), status=1).err
    assert db.read_bytes() == before


def test_damage_inside_a_document_is_named(run, db):
    db.write_bytes(db.read_bytes().replace(b'"filler":', b"\0" * 9))
    assert "restore a backup" in run("export", status=1).err


@pytest.mark.parametrize("jump", [-400 * DAY, 400 * DAY])
def test_a_server_carries_on_across_a_jump_of_the_clock(db, monkeypatch, jump):
    monkeypatch.setenv("FILTER_SERVICE_ALLOWED_NETWORKS", "127.0.0.1")
    with (
        time_machine.travel(time.time()) as clock,
        Site() as site,
        FilterService.open(db) as service,
        running(service, [poll_feeds]) as server,
    ):
        Feeds(service).add(site.feed)
        api, browser = server.client(), server.browser()
        site.items = [item(1), item(0)]
        clock.shift(jump)
        eventually(lambda: service.last_alert_id() == 2)
        api.post("/v1/documents", content=stories(1, 2)).raise_for_status()
        alerts = api.get("/v1/alerts").json()["alerts"]
        assert [alert["title"] for alert in alerts] == ["oil 0", item(1)["title"], "oil 1"]
        # A session has run out by the later date, and a new link opens another.
        assert (browser.get("/account").status_code == 200) == (jump < 0)
        assert server.browser().get("/account").status_code == 200
