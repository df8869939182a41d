"""Whether rate and memory hold with ten times the documents, and beside 10 million alerts."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.databases import add_old_alerts, default_profiles, prepare
from benchmarks.timing import Table, options
from benchmarks.trial import trial
from benchmarks.workloads import workload
from filter_service import FilterService


def main() -> None:
    chosen = options(__doc__, ["reuters"], [100_000])
    table = Table("Collection", "Profiles", "Case", "Documents/s", "Without", "MB", "Without")
    for size in chosen.profiles:
        for collection in chosen.collections:
            load = workload(collection, size, chosen.seed)
            with TemporaryDirectory() as folder:
                database = Path(folder, "plain.db")
                prepare(database, load, default_profiles(load))
                short, long = trial(database, load, rounds=1), trial(database, load, rounds=10)
                fresh = trial(database, load)
                with FilterService.open(database) as service:
                    add_old_alerts(service, 10_000_000)
                old = trial(database, load)
            for case, result, base in (
                ("Ten times the documents", long, short),
                ("10 million alerts stored", old, fresh),
            ):
                figures = result.rate, base.rate, result.megabytes, base.megabytes
                table.row(collection, size, case, *figures)


if __name__ == "__main__":
    main()
