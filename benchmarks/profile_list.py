"""The time to list profiles with their figures, when all their alerts are from the last 30 days."""

import tempfile
from pathlib import Path

from benchmarks.databases import add_old_alerts
from benchmarks.inbox import milliseconds, stories
from benchmarks.timing import Table
from filter_service import FilterService, Profile
from tests.web.running import running

ALERTS = 5_000_000
VIEWS = {
    "By name": "",
    "By alerts": "order=alerts",
    "By last alert": "order=last_alert",
    "By liked share": "order=liked_share",
    "The quiet": "only=quiet",
    "A search": "search=w77",
}


def prepare(service, profiles):
    service.subscribe(Profile(id=f"p{n}", query=f"w{n}") for n in range(profiles))
    service.ingest(stories(20_000, "old"), history=True)
    add_old_alerts(service, ALERTS)


def main():
    table = Table("Profiles", *(f"{view}, ms" for view in VIEWS))
    for profiles in 1000, 100_000:
        with (
            tempfile.TemporaryDirectory() as folder,
            FilterService.open(Path(folder, "profiles.db")) as service,
            running(service) as server,
        ):
            prepare(service, profiles)
            client = server.client()
            times = (milliseconds(client, f"/profiles?{view}", 3) for view in VIEWS.values())
            table.row(f"{profiles:,}", *times)


if __name__ == "__main__":
    main()
