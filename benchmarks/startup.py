"""How long small commands take from start to end, once the kernels are cached."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import orjson

from benchmarks.timing import Table, timed

COMMAND = str(Path(sys.executable).with_name("filter-service"))
SAMPLE = Path(__file__).parents[1] / "filter_service" / "sample"


def main() -> None:
    profiles, news = str(SAMPLE / "profiles.jsonl"), str(SAMPLE / "news.jsonl")
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"FILTER_SERVICE_DB": f"{folder}/alerts.db"}

        def run(*arguments: str) -> bytes:
            command = [COMMAND, *arguments]
            return subprocess.run(command, env=environment, check=True, capture_output=True).stdout

        run("subscribe", "--file", profiles)
        alert = orjson.loads(run("publish", news).splitlines()[0])
        table = Table("Command", "Seconds, median of 5")
        for arguments in (
            ["--help"],
            ["match", profiles, news],
            ["alerts"],
            ["feedback", alert["profile_id"], alert["document_id"], "up"],
        ):
            seconds = sorted(timed(partial(run, *arguments))[0] for _ in range(5))
            table.row(f"`{arguments[0]}`", seconds[2])


if __name__ == "__main__":
    main()
