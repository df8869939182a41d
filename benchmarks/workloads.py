"""Workloads: a collection's first half as history, its second as stream, and drawn profiles."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import orjson

from benchmarks import messy

SHARED = Path(__file__).absolute().parents[2] / "shared"
CACHE = Path(tempfile.gettempdir()) / "filter-service-workloads"


@dataclass(frozen=True)
class Workload:
    collection: str
    size: int
    folder: Path
    """Holds history.jsonl, stream.jsonl and profiles.jsonl."""

    @property
    def language(self) -> str:
        return "german" if self.collection == "gnad" else "english"

    def records(self, name: str) -> Iterator[dict]:
        """`name` is history, stream or profiles."""
        with (self.folder / f"{name}.jsonl").open("rb") as file:
            yield from map(orjson.loads, file)

    def texts(self, name: str) -> list[str]:
        return [f"{record['title']} {record['text']}" for record in self.records(name)]


def workload(collection: str = "reuters", size: int = 100_000, seed: int = 0) -> Workload:
    """Written on first use, and kept for later runs. The collection `messy` is made up."""
    for name in messy.SOURCES if collection == "messy" else [collection]:
        if not (source := SHARED / "data" / name).is_dir():
            print(f"Skipped: no collection at {source}", file=sys.stderr)
            sys.exit(0)
    folder = CACHE / f"{collection}-{size}-{seed}"
    if not (folder / "complete").exists():
        if collection == "messy":
            messy.write(SHARED / "data", source := folder, seed)
        command = [sys.executable, SHARED / "tools/workload.py", source, folder, size, seed]
        subprocess.run(list(map(str, command)), check=True)
        (folder / "complete").touch()
    return Workload(collection, size, folder)
