"""Learning curves: utility in each fifth of the stream."""

from collections.abc import Mapping
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

from filter_service.errors import InputError, MissingExtraError
from filter_service.evaluation.measures import Outcome

_STRETCHES = 5
_FORMATS = (".png", ".svg", ".pdf")
_COLUMNS = 3


def check_plot(path: Path) -> None:
    """Fails now rather than after the replays."""
    if find_spec("matplotlib") is None:
        raise MissingExtraError("a plot", "plot")
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"{path}: a plot's name ends in {', '.join(_FORMATS)}")
    if not path.absolute().parent.is_dir():
        raise InputError(f"{path}: its folder does not exist")


def plot_curves(outcomes: Mapping[str, Mapping[str, Outcome]], path: Path) -> None:
    """A panel for each collection, with a line for each of its named outcomes."""
    from matplotlib.figure import Figure

    columns = min(len(outcomes), _COLUMNS)
    rows = -(-len(outcomes) // columns)
    figure = Figure((max(4 * columns, 6), 3 * rows + 0.6), layout="constrained")
    for place, (collection, lines) in enumerate(outcomes.items(), 1):
        panel = figure.add_subplot(rows, columns, place)
        for label, outcome in lines.items():
            bounds = [outcome.documents * step // _STRETCHES for step in range(_STRETCHES + 1)]
            curve = [outcome.mean("utility", start, end) for start, end in pairwise(bounds)]
            panel.plot(bounds[1:], curve, marker="o", markersize=4, label=label)
        panel.axhline(1 / 3, color="grey", linestyle=":", label="sending nothing")
        panel.set_title(collection, parse_math=False)
        panel.set(xlabel="documents", ylabel="utility in each fifth")
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=2 * columns, frameon=False)
    figure.savefig(path, dpi=120)
