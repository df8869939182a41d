"""Automatic thresholds, votes, rules and changes on the way, against the plain workload."""

from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.databases import prepare, prepare_mix
from benchmarks.timing import Table, options
from benchmarks.trial import trial
from benchmarks.workloads import workload


def main() -> None:
    chosen = options(__doc__, ["reuters"], [100_000])
    table = Table(
        *("Collection", "Profiles", "Workload", "Documents/s", "Alerts a document"),
        *("Longest pause, s", "Longest read, s", "Ready, s", "MB"),
    )
    for size, collection in product(chosen.profiles, chosen.collections):
        load = workload(collection, size, chosen.seed)
        automatic = (record | {"threshold": "auto"} for record in load.records("profiles"))
        for name, build in (
            ("Plain", prepare),
            ("Automatic, no votes", partial(prepare, records=automatic)),
            ("Mix", prepare_mix),
            ("Mix, sensitivity -3", partial(prepare_mix, sensitivity=-3)),
        ):
            with TemporaryDirectory() as folder:
                build(Path(folder, "alerts.db"), load)
                found = trial(Path(folder, "alerts.db"), load, changes="Mix" in name)
            table.row(
                *(collection, size, name, found.rate, found.alerts, found.longest_pause),
                *(found.longest_read if "Mix" in name else "", found.ready, found.megabytes),
            )


if __name__ == "__main__":
    main()
