"""Databases that hold a workload's history and profiles, ready for its stream."""

import random
import time
from collections.abc import Iterator
from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer
from sparse_dot_topn import sp_matmul_topn
from sqlalchemy import select, text

from benchmarks.timing import timed
from benchmarks.workloads import Workload
from filter_service import Document, FilterService, Profile, Settings
from filter_service.core import profiles
from filter_service.db import schema
from filter_service.db.counters import sequenced_write
from filter_service.db.dialects import append

VOTES = 20
RULES = ("{0} OR {1}", "{0} -{1}", '"{0} {1}" OR ~{1}')


def prepare(path: Path, load: Workload, records: Iterator[dict] | None = None) -> float:
    """Returns the seconds that subscribing took. A query of stop words alone is left out."""
    with FilterService.open(path, Settings(language=load.language)) as service:
        service.publish((Document(**record) for record in load.records("history")), history=True)
        wanted = (Profile(**record) for record in records or load.records("profiles"))
        return timed(lambda: service.subscribe(wanted, on_refused=lambda *_: None))[0]


def mixed_profiles(load: Workload, sensitivity: float) -> Iterator[dict]:
    """Automatic thresholds, and for every third profile a rule made from its first words."""
    for number, record in enumerate(load.records("profiles")):
        record |= {"threshold": "auto", "sensitivity": sensitivity}
        if number % 3 == 0:
            record["rule"] = RULES[number // 3 % len(RULES)].format(*record["query"].split())
        yield record


def prepare_mix(path: Path, load: Workload, sensitivity: float = 0) -> None:
    """A tenth of the profiles vote on the history's closest documents, the closer more often up."""
    prepare(path, load, mixed_profiles(load, sensitivity))
    rng = random.Random(0)
    voters = {p["id"]: p["query"] for p in load.records("profiles") if rng.random() < 0.1}
    vectorizer = TfidfVectorizer(sublinear_tf=True)
    history = vectorizer.fit_transform(load.texts("history")).T.tocsr()
    closest = sp_matmul_topn(vectorizer.transform(voters.values()), history, VOTES, sort=True)
    ids = [record["id"] for record in load.records("history")]
    # Straight into the store: through `feedback` each would be a commit of its own.
    with (
        FilterService.open(path) as service,
        sequenced_write(service.database) as (connection, counters),
    ):
        numbers = profiles.numbers(connection, "admin", voters)
        seqs = dict(connection.execute(select(*schema.documents.c["id", "seq"])).all())
        votes = []
        for row, name in enumerate(voters):
            found = closest.indices[closest.indptr[row] : closest.indptr[row + 1]].tolist()
            ranked = list(dict.fromkeys(found + rng.sample(range(len(ids)), VOTES)))[:VOTES]
            for rank, at in enumerate(ranked if name in numbers else ()):
                seq, up = seqs[ids[at]], rng.random() > rank / VOTES
                votes.append((numbers[name], seq, seq, up, time.time()))
        append(connection, schema.votes, votes)
        profiles.touch(connection, counters, numbers.values())


def add_old_alerts(path: Path, count: int) -> None:
    """Alerts for profiles at random, as months of use would leave."""
    statement = text(
        "WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < :count) "
        "INSERT INTO alerts (id, owner, profile, document, score) SELECT id, 1, "
        "1 + abs(random() % :profiles), 1 + (id - 1) * :documents / :count, 0.5 FROM n"
    )
    with (
        FilterService.open(path) as service,
        sequenced_write(service.database) as (connection, counters),
    ):
        sizes = {"profiles": counters.profiles, "documents": counters.documents}
        connection.execute(statement, {"count": count, **sizes})
        counters.alerts = count
