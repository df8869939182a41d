"""Harder interests, through the service: two topics in one, a change of topic, two languages.

With arguments, only the named parts run. `languages` takes some minutes, and runs only if named.
"""

import random
import sys
from dataclasses import replace
from itertools import combinations
from statistics import fmean

from benchmarks.timing import Table
from benchmarks.workloads import SHARED
from filter_service import FilterService, Profile, Settings
from filter_service.evaluation.collection import Collection, read_collection
from filter_service.evaluation.measures import Tally
from filter_service.evaluation.readers import BATCH
from filter_service.evaluation.replay import Trial, replay

PAIRS = 12
SHOWN = 5
"""The stored documents on the new topic that a reader votes up when they switch."""


def load(name):
    return read_collection(SHARED / "data" / name, Settings())


def unrelated_pairs(collection):
    """Drawn at random from the topics with 50 to 600 documents, sharing none and no topic."""
    relevant, used, pairs = collection.relevant, set(), []
    sizeable = [topic for topic in collection.topics if 50 <= len(relevant[topic.id]) <= 600]
    candidates = list(combinations(sizeable, 2))
    random.Random(1).shuffle(candidates)
    for a, b in candidates:
        if not (relevant[a.id] & relevant[b.id] or {a.id, b.id} & used):
            used |= {a.id, b.id}
            pairs.append((a, b))
    return pairs[:PAIRS]


def tally(sent, relevant):
    return Tally(len(relevant), len(sent & relevant), len(sent - relevant))


def sides():
    reuters = load("reuters")
    pairs = unrelated_pairs(reuters)
    joint = [Profile(id=f"{a.id}+{b.id}", query=f"{a.query} {b.query}") for a, b in pairs]
    relevant = {f"{a.id}+{b.id}": reuters.relevant[a.id] | reuters.relevant[b.id] for a, b in pairs}
    topics = [*joint, *(topic for pair in pairs for topic in pair)]
    both = replace(reuters, topics=topics, relevant=reuters.relevant | relevant)
    outcome = replay(both, Trial(), Settings())
    table, rows = Table("Topics", "One profile", "Two profiles", "Ratio"), []
    for (a, b), one in zip(pairs, joint, strict=True):
        wanted = set(outcome.relevant[one.id])
        alerts = [outcome.alerts[one.id], outcome.alerts[a.id] | outcome.alerts[b.id]]
        rows.append([tally(set(sent), wanted).utility for sent in alerts])
        table.row(one.id, *rows[-1], rows[-1][0] / rows[-1][1])
    together, apart = map(fmean, zip(*rows, strict=True))
    table.row("Mean", f"{together:.3f}", f"{apart:.3f}", f"{together / apart:.3f}")


def switch():
    """Halfway, each reader turns from one topic to the other, with or without a new query."""
    reuters = load("reuters")
    documents, relevant, pairs = reuters.documents, reuters.relevant, unrelated_pairs(reuters)
    start, half = len(documents) // 10, len(documents) // 2
    ways = ("votes alone", "votes and a new query", "a new profile")
    wanted = {f"{way}/{a.id}": relevant[a.id] for way in ways[:2] for a, _ in pairs}
    sent = {f"{way}/{a.id}": set() for way in ways for a, _ in pairs}
    with FilterService.open(":memory:") as service:

        def read(stream):
            for first in range(0, len(stream), BATCH):
                for alert in service.publish(stream[first : first + BATCH]):
                    profile, document = alert.profile_id, alert.document_id
                    sent[profile].add(document)
                    service.feedback(profile, document, document in wanted[profile])

        service.publish(documents[:start], history=True)
        service.subscribe(
            Profile(id=f"{way}/{a.id}", query=a.query) for way in ways[:2] for a, _ in pairs
        )
        read(documents[start:half])
        for a, b in pairs:
            service.subscribe(Profile(id=f"{way}/{a.id}", query=b.query) for way in ways[1:])
            wanted |= {f"{way}/{a.id}": relevant[b.id] for way in ways}
            for document in [each for each in documents[:half] if each.id in relevant[b.id]][
                -SHOWN:
            ]:
                service.feedback(f"{ways[0]}/{a.id}", document.id, True)
        read(documents[half:])

    later = {document.id for document in documents[half:]}
    table = Table(
        "After the switch", "Utility on the new topic", "Alerts on the old one", "Of its documents"
    )
    for way in ways:
        gets = [
            (sent[f"{way}/{a.id}"] & later, relevant[a.id] & later, relevant[b.id] & later)
            for a, b in pairs
        ]
        utility = fmean(tally(alerts, new).utility for alerts, _, new in gets)
        stale = fmean(len(alerts & old) for alerts, old, _ in gets)
        table.row(way, f"{utility:.3f}", stale, fmean(len(old) for _, old, _ in gets))


def languages():
    """Both collections spread evenly over one stream, each document and topic with its language."""
    parts = []
    for name, language in (("reuters", "english"), ("gnad", "german")):
        found, given = load(name), {"language": language}
        documents = [d.model_copy(update=given | {"id": f"{name}/{d.id}"}) for d in found.documents]
        relevant = {t: {f"{name}/{each}" for each in ids} for t, ids in found.relevant.items()}
        topics = [topic.model_copy(update=given) for topic in found.topics]
        parts.append(Collection(name, documents, topics, relevant, language))
    times = [(n / len(p.documents), d) for p in parts for n, d in enumerate(p.documents)]
    stream = [document for _, document in sorted(times, key=lambda timed: timed[0])]
    first, second = parts
    mixed = Collection(
        "mixed", stream, first.topics + second.topics, first.relevant | second.relevant
    )
    tallies = replay(mixed, Trial(), Settings()).tallies()
    table = Table("Topics of", "Alone", "Mixed")
    for part in parts:
        alone = replay(part, Trial(), Settings())
        together = fmean(tallies[topic].utility for topic in alone.relevant)
        table.row(part.name, f"{alone.mean('utility'):.3f}", f"{together:.3f}")


if __name__ == "__main__":
    if not (SHARED / "data").is_dir():
        sys.exit(print(f"Skipped: no collections in {SHARED / 'data'}", file=sys.stderr))
    for name in sys.argv[1:] or ["sides", "switch"]:
        {"sides": sides, "switch": switch, "languages": languages}[name]()
