"""The commands `match` at 1,000 profiles and `publish` at more, against the script."""

import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.databases import prepare
from benchmarks.script import Script
from benchmarks.startup import COMMAND
from benchmarks.timing import Table, cores, options, timed
from benchmarks.workloads import Workload, workload


def run(*arguments: object) -> float:
    """Exit status 1 is expected of `match`, since a few drawn profiles are all stop words."""
    command = [COMMAND, *map(str, arguments)]
    seconds, done = timed(
        lambda: subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    )
    if b"read, " not in done.stderr:
        raise RuntimeError(done.stderr.decode())
    return seconds


def match(load: Workload, *files: Path) -> float:
    return run("match", "--language", load.language, load.folder / "profiles.jsonl", *files)


def publish(database: Path, file: Path) -> float:
    with TemporaryDirectory() as folder:
        copy = Path(shutil.copy(database, folder))
        with copy.open("rb") as written:
            os.fsync(written.fileno())
        return run("publish", "--db", copy, file)


def main() -> None:
    chosen = options(__doc__, ["reuters", "ohsumed"], [1000, 100_000])
    table = Table(
        *("Command", "Collection", "Profiles", "Start, s", "Documents/s after it", "Script"),
        *("Ratio", "Ratio with the start"),
    )
    for size in chosen.profiles:
        for collection in chosen.collections:
            load = workload(collection, size, chosen.seed)
            history, stream = load.folder / "history.jsonl", load.folder / "stream.jsonl"
            count = len(load.texts("stream"))
            with TemporaryDirectory() as folder, cores(1):
                one, database = Path(folder, "one.jsonl"), Path(folder, "plain.db")
                one.write_bytes(stream.read_bytes().partition(b"\n")[0])
                if size <= 1000:
                    name, count = "match", count + len(load.texts("history"))
                    pairs = [(match(load, one), match(load, history, stream)) for _ in range(3)]
                else:
                    name = "publish"
                    prepare(database, load)
                    pairs = [(publish(database, one), publish(database, stream)) for _ in range(3)]
                start, whole = (sorted(seconds)[1] for seconds in zip(*pairs, strict=True))
                peer = Script(load).rate()[0]
            rate = count / (whole - start)
            table.row(
                f"`{name}`", collection, size, start, rate, peer, rate / peer, count / whole / peer
            )


if __name__ == "__main__":
    main()
