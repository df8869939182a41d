"""Durable `publish`, from text to committed alerts, against the script."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.databases import prepare
from benchmarks.script import Script
from benchmarks.timing import Table, cores, options
from benchmarks.trial import typical
from benchmarks.workloads import workload


def main() -> None:
    chosen = options(__doc__, ["reuters", "ohsumed", "gnad"], [100_000])
    table = Table(
        *("Collection", "Profiles", "Documents/s", "Script", "Ratio", "Two cores / one"),
        *("Alerts a document", "Script's", "Longest pause, s", "Subscribe, s", "Ready, s", "MB"),
    )
    for size in chosen.profiles:
        for collection in chosen.collections:
            load = workload(collection, size, chosen.seed)
            with TemporaryDirectory() as folder:
                database = Path(folder, "plain.db")
                subscribing = prepare(database, load)
                one, two = typical(database, load), typical(database, load, threads=2)
            with cores(1):
                rate, matches = Script(load).rate()
            table.row(
                *(collection, size, one.rate, rate, one.rate / rate, two.rate / one.rate),
                *(one.alerts, matches, one.longest_pause, subscribing, one.ready),
                max(one.megabytes, two.megabytes),
            )


if __name__ == "__main__":
    main()
