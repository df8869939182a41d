"""Fits the constants, starting from those in use, and prints them for constants.py."""

import argparse
from dataclasses import asdict

import numpy as np

from benchmarks.fitting.episodes import READERS
from benchmarks.fitting.search import measure, search
from benchmarks.fitting.streams import COLLECTIONS, LANGUAGES
from benchmarks.timing import Table
from benchmarks.workloads import SHARED
from filter_service.engine.learning.constants import BY_MODEL, WORDS

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", default="tfidf", choices=["tfidf", *BY_MODEL])
parser.add_argument("--steps", type=int, default=150)
parser.add_argument("--rate", type=float, default=0.3)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument(
    "--leave-out",
    action="store_true",
    help="fit without each collection in turn, and measure on it",
)
options = parser.parse_args()

if not (SHARED / "data").is_dir():
    parser.exit(message=f"Skipped: no collections in {SHARED / 'data'}\n")

model = options.model
start = asdict(BY_MODEL.get(model, WORDS))
if model == "tfidf":
    names, free = [*COLLECTIONS, "mixed"], [name for name in start if start[name]]
else:  # only what a model sets apart from the words' constants, and has not switched off
    names = [name for name in COLLECTIONS if model == "lsi" or name not in LANGUAGES]
    free = [name for name, value in start.items() if value not in (0, getattr(WORDS, name))]
    free = [name for name in free if name != "paraphrases"]


def fit(names):
    return search(start, free, names, model, options.steps, options.seed, options.rate)


if options.leave_out:
    table = Table("Left out", "Utility as shipped", "Refitted without it")
    for name in (name for name in names if name != "mixed"):
        # The mixed stream's topics are gnad's.
        found = fit([n for n in names if n != name and (n, name) != ("mixed", "gnad")])
        table.row(name, *(f"{measure(c, name, model, 'all'):.3f}" for c in (start, found)))
else:
    found = fit(names)
    print(", ".join(f"{name}={found[name]}" for name in free), flush=True)
    table = Table("Reader", *names, "Mean")
    for reader in READERS:
        row = [measure(found, name, model, reader) for name in names]
        mean = np.mean([value for name, value in zip(names, row, strict=True) if name != "mixed"])
        table.row(reader, *(f"{value:.3f}" for value in (*row, mean)))
