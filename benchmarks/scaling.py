"""Rate against the number of profiles, as a table and as a plot in docs/rates.svg."""

from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib.figure import Figure

from benchmarks.databases import default_profiles, prepare
from benchmarks.matching import measure
from benchmarks.script import Script
from benchmarks.timing import Table, cores, options
from benchmarks.trial import typical
from benchmarks.workloads import Workload, workload

LINES = {
    "Matching alone": ("tab:blue", "--"),
    "sparse_dot_topn": ("tab:orange", "--"),
    "Durable publish": ("tab:blue", "-"),
    "The script": ("tab:orange", "-"),
}
PLOT = Path(__file__).parents[1] / "docs" / "rates.svg"


def rates(load: Workload) -> list[float]:
    with TemporaryDirectory() as folder:
        prepare(Path(folder, "alerts.db"), load, default_profiles(load))
        durable = typical(Path(folder, "alerts.db"), load)
    with cores(1):
        return [*measure(load)[:2], durable.rate, Script(load).lower_cut(durable.alerts).rate()[0]]


def main() -> None:
    chosen = options(__doc__, ["reuters"], [1000, 10_000, 100_000, 1_000_000])
    table, rows = Table("Profiles", *LINES), []
    for size in chosen.profiles:
        rows.append(rates(workload(chosen.collections[0], size, chosen.seed)))
        table.row(size, *rows[-1])

    figure = Figure((6.4, 4), layout="constrained")
    axes = figure.subplots()
    for (label, (colour, dashes)), line in zip(LINES.items(), zip(*rows, strict=True), strict=True):
        axes.loglog(chosen.profiles, line, dashes, color=colour, marker="o", label=label)
    axes.set(xlabel="Profiles", ylabel="Documents a second on one core")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:,.0f}")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(PLOT, metadata={"Date": None})


if __name__ == "__main__":
    main()
