"""Databases that hold a workload's history and profiles, ready for its stream."""

import random
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sparse_dot_topn import sp_matmul_topn
from sqlalchemy import bindparam, select, update

from benchmarks.timing import timed
from benchmarks.workloads import Workload
from filter_service import Document, FilterService, Profile, Settings
from filter_service.core import profiles
from filter_service.db import alert_log, schema
from filter_service.db.alert_log import Records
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


def default_profiles(load: Workload) -> Iterator[dict]:
    """As people subscribe them, without a threshold."""
    return ({"id": record["id"], "query": record["query"]} for record in load.records("profiles"))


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


def add_old_alerts(service: FilterService, count: int) -> None:
    """Share out about so many alerts among the documents without any, to profiles at random."""
    rng, d, p = np.random.default_rng(0), schema.documents.c, schema.profiles.c
    with service.database.read() as connection:
        versions = connection.execute(
            select(d.seq, d.created).where(d.alerts == 0, d.story == d.seq)
        )
        versions = versions.all()
        numbers, owners = np.array(connection.execute(select(p.number, p.owner)).all()).T
    each = count // len(versions)
    step = max(250_000 // each, 1)
    for start in range(0, len(versions), step):
        seqs, created = np.array(versions[start : start + step]).T
        stride = len(numbers) // each  # one profile from each run of so many
        drawn = (stride * np.arange(each) + rng.integers(0, stride, (len(seqs), each))).ravel()
        new = Records.of(
            len(drawn),
            profile=numbers[drawn],
            owner=owners[drawn],
            document=np.repeat(seqs, each),
            story=np.repeat(seqs, each),
            score=rng.random(len(drawn)),
            confidence=rng.random(len(drawn), np.float32),
            created=np.repeat(created, each),
        )
        with sequenced_write(service.database) as (connection, counters):
            alert_log.append(connection, counters, new, Records.of())
            firsts = zip(new.document[::each].tolist(), new.id[::each].tolist(), strict=True)
            counted = update(schema.documents).values(alerts=each, fresh_alerts=each)
            rows = [{"at": seq, "first_alert": first} for seq, first in firsts]
            connection.execute(counted.where(d.seq == bindparam("at")), rows)
