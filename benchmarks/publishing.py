"""Durable `ingest`, from text to committed alerts, against the script."""

from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.databases import default_profiles, prepare
from benchmarks.script import Script
from benchmarks.timing import Table, cores, options
from benchmarks.trial import trial, typical
from benchmarks.workloads import workload


def main() -> None:
    collections, kinds = ["reuters", "ohsumed", "messy"], ["default", "fixed"]
    chosen = options(__doc__, collections, [100_000], thresholds=kinds)
    table = Table(
        *("Thresholds", "Collection", "Profiles", "Documents/s", "Script", "Ratio"),
        *("Two cores / one", "Alerts a document", "Script's", "Bytes an alert"),
        *("Longest pause, s", "Subscribe, s", "Ready, s", "MB"),
    )
    for kind, size, collection in product(chosen.thresholds, chosen.profiles, chosen.collections):
        load = workload(collection, size, chosen.seed)
        with TemporaryDirectory() as folder:
            database = Path(folder, "alerts.db")
            records = default_profiles(load) if kind == "default" else None
            subscribing = prepare(database, load, records)
            one, two = typical(database, load), trial(database, load, threads=2)
        with cores(1):
            script = Script(load).lower_cut(one.alerts) if kind == "default" else Script(load)
            rate, matches = script.rate()
        table.row(
            *(kind, collection, size, one.rate, rate, one.rate / rate, two.rate / one.rate),
            *(one.alerts, matches, one.alert_bytes, one.longest_pause, subscribing, one.ready),
            max(one.megabytes, two.megabytes),
        )


if __name__ == "__main__":
    main()
