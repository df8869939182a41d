"""Fits the constants, starting from those in use, and prints them for constants.py."""

import argparse
from dataclasses import asdict

import numpy as np

from benchmarks.fitting.search import PLAN, measure, search
from benchmarks.labelled import COLLECTIONS, LANGUAGES
from benchmarks.timing import Table
from benchmarks.workloads import SHARED
from filter_service.engine.learning.constants import BY_MODEL, WORDS
from filter_service.evaluation.readers import HABITS

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", default="tfidf", choices=["tfidf", *BY_MODEL])
parser.add_argument("--steps", type=int, default=150)
parser.add_argument("--rate", type=float, default=0.35)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument(
    "--leave-out",
    action="store_true",
    help="fit without each collection in turn, and measure on it",
)
options = parser.parse_args()

if not (SHARED / "data").is_dir():
    parser.exit(message=f"Skipped: no collections in {SHARED / 'data'}\n")

model, readers = options.model, list(HABITS)
start = asdict(BY_MODEL.get(model, WORDS))
if model == "tfidf":
    names, free = list(PLAN), [name for name in start if start[name]]
else:  # only what a model sets apart from the words' constants, and has not switched off
    names = [name for name in PLAN if model == "lsi" or name not in LANGUAGES]
    names = [name for name in names if not name.endswith(("-examples", "-titles"))]
    free = [name for name, value in start.items() if value not in (0, getattr(WORDS, name))]
    free = [name for name in free if name != "paraphrases"]


def fit(names):
    return search(start, free, names, model, options.steps, options.seed, options.rate)


def report(constants):
    """`constants` has a set for each collection to measure."""
    figures = {name: measure(own, name, model, readers) for name, own in constants.items()}
    utility, harmed = np.mean([figures[name] for name in figures if name in COLLECTIONS], axis=0)
    table = Table("Reader", *figures, "Mean", "Harmed")
    for at, reader in enumerate(readers):
        row = [*(each[0][at] for each in figures.values()), utility[at]]
        table.row(reader, *(f"{value:.3f}" for value in row), f"{harmed[at]:.0%}")


if options.leave_out:
    left_out = [name for name in names if name in COLLECTIONS]
    report({name: fit([n for n in names if not n.startswith(name)]) for name in left_out})
else:
    found = fit(names)
    print(", ".join(f"{name}={found[name]}" for name in free), flush=True)
    report(dict.fromkeys(names, found))
