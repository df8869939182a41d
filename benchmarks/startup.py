"""How long small commands take from start to end, and what a first run adds."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import orjson

from benchmarks.timing import Table, cores, timed

COMMAND = str(Path(sys.executable).with_name("filter-service"))
SAMPLE = Path(__file__).parents[1] / "filter_service" / "sample"
PROFILES, NEWS = str(SAMPLE / "profiles.jsonl"), str(SAMPLE / "news.jsonl")
RUNS = 5


def run(variables: dict[str, str], *arguments: str, given: bytes = b"") -> bytes:
    command, environment = [COMMAND, *arguments], os.environ | variables
    done = subprocess.run(command, env=environment, input=given, check=True, capture_output=True)
    return done.stdout


def readme(variables: dict[str, str]) -> None:
    run(variables, "subscribe", "crude oil prices", "--id", "oil")
    run(variables, "publish", "-", given=b'{"id": "d1", "title": "Crude oil prices rise"}')
    run(variables, "feedback", "oil", "d1", "up")


def seconds(commands, *, cached: bool) -> float:
    """On a new database."""
    with TemporaryDirectory() as folder:
        variables = {"FILTER_SERVICE_DB": f"{folder}/alerts.db"}
        variables |= {} if cached else {"NUMBA_CACHE_DIR": f"{folder}/cache"}
        return timed(partial(commands, variables))[0]


def first_runs() -> None:
    table = Table("Commands", "Nothing compiled, s", "All compiled, s", "Ratio")
    for name, commands in {
        "The README's three": readme,
        "`match` on the sample": lambda variables: run(variables, "match", PROFILES, NEWS),
        "`demo`": lambda variables: run(variables, "demo", "--no-inbox"),
    }.items():
        pairs = [[seconds(commands, cached=each) for each in (False, True)] for _ in range(RUNS)]
        cold, warm = map(median, zip(*pairs, strict=True))
        table.row(name, cold, warm, cold / warm)


def small_commands() -> None:
    with TemporaryDirectory() as folder:
        here = partial(run, {"FILTER_SERVICE_DB": f"{folder}/alerts.db"})
        here("subscribe", "--file", PROFILES)
        alert = orjson.loads(here("publish", NEWS).splitlines()[0])
        table = Table("Command", "Seconds")
        vote = ["feedback", alert["profile_id"], alert["document_id"], "up"]
        for arguments in ["--help"], ["alerts"], vote:
            times = [timed(partial(here, *arguments))[0] for _ in range(RUNS)]
            table.row(f"`{arguments[0]}`", median(times))


if __name__ == "__main__":
    warm = "from filter_service import FilterService; FilterService.open(':memory:').warm()"
    subprocess.run([sys.executable, "-c", warm], check=True)
    with cores(1):
        first_runs()
        small_commands()
