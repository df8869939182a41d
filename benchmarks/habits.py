"""Every reader on broad subjects and on names, through the service."""

import sys
from dataclasses import replace

from benchmarks.labelled import labelled
from benchmarks.timing import Table
from benchmarks.workloads import SHARED
from filter_service import Settings
from filter_service.evaluation.readers import HABITS
from filter_service.evaluation.replay import Trial, replay

BROAD_DOCUMENTS = 4000


def broad():
    whole = map(labelled, ("reuters-broad", "ohsumed-broad"))
    collections = [replace(each, documents=each.documents[:BROAD_DOCUMENTS]) for each in whole]
    outcomes = {r: [replay(c, Trial(reader=r), Settings()) for c in collections] for r in HABITS}
    table = Table("Reader", "Reuters", "OHSUMED", "Harmed")
    for reader, own in outcomes.items():
        harmed = sum(a.harmed(b) for a, b in zip(own, outcomes["none"], strict=True)) / len(own)
        table.row(reader, *(f"{each.mean('utility'):.3f}" for each in own), f"{harmed:.0%}")


def names():
    table = Table("Reader", "Stories with the name that came", "Alerts without the name")
    for reader in HABITS:
        tallies = replay(labelled("reuters-names"), Trial(reader=reader), Settings()).tallies()
        relevant, right, wrong = (
            sum(getattr(tally, key) for tally in tallies.values())
            for key in ("relevant", "right", "wrong")
        )
        table.row(reader, f"{right / relevant:.1%}", f"{wrong / (right + wrong):.1%}")


if __name__ == "__main__":
    if not (SHARED / "data").is_dir():
        sys.exit(print(f"Skipped: no collections in {SHARED / 'data'}", file=sys.stderr))
    for name in sys.argv[1:] or ["broad", "names"]:
        {"broad": broad, "names": names}[name]()
