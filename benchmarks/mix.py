"""Automatic thresholds, votes, rules and changes on the way."""

from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.databases import prepare_mix
from benchmarks.timing import Table, cores, options, timed
from benchmarks.trial import trial
from benchmarks.workloads import workload
from filter_service import FilterService


def main() -> None:
    chosen = options(__doc__, ["reuters"], [100_000])
    table = Table(
        *("Collection", "Profiles", "Workload", "Documents/s", "Alerts a document"),
        *("Longest pause, s", "Longest read, s", "First load, s", "Ready, s", "MB"),
    )
    for size, collection in product(chosen.profiles, chosen.collections):
        load = workload(collection, size, chosen.seed)
        for name, build in (
            ("Mix", prepare_mix),
            ("Mix, sensitivity -3", partial(prepare_mix, sensitivity=-3)),
        ):
            with TemporaryDirectory() as folder:
                build(database := Path(folder, "alerts.db"), load)
                # The first load learns every profile, and the trial is then a restart.
                with FilterService.open(database) as service, cores(1):
                    first_load, _ = timed(service.warm)
                found = trial(database, load, changes=True)
            table.row(
                *(collection, size, name, found.rate, found.alerts, found.longest_pause),
                *(found.longest_read, first_load, found.ready),
                found.megabytes,
            )


if __name__ == "__main__":
    main()
