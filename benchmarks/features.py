"""Each everyday feature through each interface, on a small installation and a large one."""

import os
import subprocess
import time
from collections import deque
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.databases import default_profiles, prepare
from benchmarks.startup import COMMAND
from benchmarks.timing import Table, options, timed
from benchmarks.workloads import workload
from filter_service import Document, FilterService, Profile
from filter_service.client import RemoteService
from tests.web.running import running


def calls(profile: str, document: str, text: str) -> dict:
    """By feature: a call on a service, a command, and the address of a page."""
    fresh = (Document(id=f"new{time.time_ns()}", text=f"{text} w{n}") for n in range(1000))
    pair = f"profile={profile}&document={document}"
    return {
        "Subscribe": (
            lambda s: s.subscribe(Profile(id="new", query=f"oil w{time.time_ns()}")),
            ["subscribe", "crude oil", "--id", "new"],
            f"/profiles/edit?profile={profile}",
        ),
        "List 100 profiles": (lambda s: list(islice(s.profiles(), 100)), None, "/profiles"),
        "Search profiles": (
            lambda s: list(s.profiles(search="zanzibar")),
            ["profiles", "--search", "zanzibar"],
            "/profiles?search=zanzibar",
        ),
        "Vote and publish": (
            lambda s: (s.feedback(profile, document, True), s.publish(next(fresh))),
            ["feedback", profile, document, "up"],
            None,
        ),
        "Latest 100 alerts": (
            lambda s: list(s.alerts(order="newest", limit=100)),
            ["alerts", "--limit", "100"],
            "/",
        ),
        "A profile's alerts": (
            lambda s: list(s.alerts(profile, limit=100)),
            ["alerts", profile, "--limit", "100"],
            f"/profiles/view?profile={profile}",
        ),
        "Explain": (
            lambda s: s.explain(profile, document),
            ["explain", profile, document],
            f"/documents/why?{pair}",
        ),
        "Preview": (
            lambda s: s.preview(Profile(id="x", query="grain")),
            ["preview", profile],
            None,
        ),
        "Near misses": (
            lambda s: s.near_misses(profile),
            ["near-misses", profile],
            f"/profiles/teach?profile={profile}",
        ),
        "Learned words": (lambda s: s.learned_words(profile), ["words", profile], None),
        "Similar": (
            lambda s: s.similar(document),
            ["similar", document],
            f"/documents/view?document={document}",
        ),
        "Topics": (lambda s: s.clusters(), ["topics"], "/profiles/topics"),
    }


def milliseconds(work, times=5) -> float:
    return 1000 * median(timed(work)[0] for _ in range(times))


def measure(path: Path, load) -> None:
    table = Table(f"{load.size:,} profiles", "Python, first", "Python", "HTTP", "Page", "Command")
    environment = os.environ | {"FILTER_SERVICE_DB": str(path)}
    run = partial(subprocess.run, env=environment, check=True, capture_output=True)
    with FilterService.open(path) as service, running(service) as server:
        service.ingest(Document(**record) for record in load.records("stream"))
        (alert,) = service.alerts(order="newest", limit=1)
        text = service.document(alert.document_id).text
        browser, remote = (
            server.browser(),
            RemoteService(server.url, server.token(), service.settings),
        )
        for name, (call, command, page) in calls(alert.profile_id, alert.document_id, text).items():
            table.row(
                name,
                milliseconds(partial(call, service), 1),
                milliseconds(partial(call, service)),
                milliseconds(partial(call, remote)),
                milliseconds(lambda at=page: browser.get(at).raise_for_status()) if page else "",
                milliseconds(partial(run, [COMMAND, *command]), 1) if command else "",
            )
        for name, work in (
            ("Export", lambda: deque(service.export(), 0)),
            ("Back up", lambda: service.back_up(path.with_name("backup.db"))),
            ("Withdraw", lambda: service.withdraw(alert.document_id)),
            ("Erase a profile", lambda: service.unsubscribe(alert.profile_id, erase=True)),
            ("Rebuild", service.rebuild),
        ):
            table.row(name, milliseconds(work, 1), *[""] * 4)


def main() -> None:
    chosen = options(__doc__, ["ohsumed"], [30, 100_000])
    print("Milliseconds.")
    for size in chosen.profiles:
        load = workload(chosen.collections[0], size, chosen.seed)
        with TemporaryDirectory() as folder:
            prepare(Path(folder, "alerts.db"), load, default_profiles(load))
            measure(Path(folder, "alerts.db"), load)


if __name__ == "__main__":
    main()
