"""Automatic thresholds, votes, rules and changes on the way, against the plain workload."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.databases import prepare, prepare_mix
from benchmarks.timing import Table, options
from benchmarks.trial import trial
from benchmarks.workloads import workload


def main() -> None:
    chosen = options(__doc__, ["reuters"], [100_000])
    table = Table(
        *("Collection", "Profiles", "Documents/s", "Plain", "Ratio", "Alerts a document"),
        *("Plain's", "Longest batch, s", "Longest read, s", "Ready, s", "MB"),
    )
    for size in chosen.profiles:
        for collection in chosen.collections:
            load = workload(collection, size, chosen.seed)
            with TemporaryDirectory() as folder:
                prepare(Path(folder, "plain.db"), load)
                plain = trial(Path(folder, "plain.db"), load)
                prepare_mix(Path(folder, "mix.db"), load)
                mix = trial(Path(folder, "mix.db"), load, changes=True)
            table.row(
                *(collection, size, mix.rate, plain.rate, mix.rate / plain.rate, mix.alerts),
                *(plain.alerts, mix.longest_batch, mix.longest_read, mix.ready, mix.megabytes),
            )


if __name__ == "__main__":
    main()
