"""How soon a vote takes effect, and how fast profiles are derived again at an epoch."""

import tempfile
from itertools import islice
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.timing import Table, cores, options, timed
from benchmarks.workloads import workload
from filter_service import Document, FilterService, Profile, Settings
from filter_service.engine.analysis import Analyzer, extract
from filter_service.engine.epoch import Epoch, choose_sample
from filter_service.engine.learning import AUTO, DOWN, UP, Evidence, Learner, ProfileBatch
from filter_service.engine.statistics import Statistics
from filter_service.engine.vectors import Vectors
from filter_service.engine.weighting import Weighting

BATCH = 16_384
ROUNDS = 30


def deriving(load):
    analyzer, random = Analyzer(load.language), np.random.default_rng(1)
    counts = analyzer.documents(extract(Document(**record) for record in load.records("history")))
    texts = [record["query"] for record in islice(load.records("profiles"), BATCH)]
    statistics, sampled = Statistics(), choose_sample(len(counts))
    statistics.add(counts)
    learner = Learner(
        Epoch(1, statistics, sampled, counts.take(sampled - 1)), Weighting(), Settings()
    )

    table = Table("Profiles", "Query terms", "Votes", "Microseconds each", "Terms in a row")
    for threshold, words, votes, size in [
        (0.3, None, 0, BATCH), (AUTO, 3, 0, BATCH), (AUTO, None, 0, BATCH),
        (0.3, 3, 20, 1024), (AUTO, 3, 20, 1024), (AUTO, 3, 600, 32),
    ]:  # fmt: skip
        cut = [" ".join(text.split()[:words]) for text in texts[:size]]
        queries, evidence = analyzer.queries(cut, [None] * len(cut)), {}
        for place in range(len(cut) if votes else 0):
            judged = np.sort(random.choice(len(counts), votes, replace=False))
            labels = random.choice([UP, DOWN], votes)
            evidence[place] = Evidence(Vectors.of([]), judged + 1, counts.take(judged), labels)
        zeros = np.zeros(len(cut))
        batch = ProfileBatch(
            np.arange(len(cut)), queries, zeros + threshold, zeros, zeros > 0, evidence
        )
        seconds, learned = min(
            (timed(lambda b=batch: learner.learn(b)) for _ in range(3)), key=lambda run: run[0]
        )
        kind = "automatic" if np.isnan(threshold) else "numeric"
        lengths = queries.lengths.mean(), learned.rows.weights.lengths.mean()
        table.row(kind, lengths[0], votes, 1e6 * seconds / len(cut), lengths[1])


def voting(load):
    """The time from calling `feedback` to the end of the next `publish`, of one document."""
    history = [Document(**record) for record in load.records("history")]
    stream = (Document(**record) for record in load.records("stream"))
    table = Table("Profiles", "Earlier votes", "Vote and publish, ms", "Publish alone, ms")
    with (
        tempfile.TemporaryDirectory() as folder,
        FilterService.open(Path(folder, "votes.db")) as service,
    ):
        service.publish(history, history=True)
        profiles = (Profile(**record) for record in load.records("profiles"))
        service.subscribe(profiles, on_refused=lambda *_: None)  # a few have only stop words
        for earlier in (20, 5000):
            name = f"voted-{earlier}"
            service.subscribe(Profile(id=name, query="company earnings"))
            verdicts = [
                (each.id, " cts" in (each.text or "")) for each in history[: earlier + ROUNDS]
            ]
            for verdict in verdicts[:-ROUNDS]:
                service.feedback(name, *verdict)
            service.publish(next(stream))
            both, alone = [], []
            for verdict in verdicts[-ROUNDS:]:
                vote, _ = timed(lambda given=(name, *verdict): service.feedback(*given))
                both.append(vote + timed(lambda: service.publish(next(stream)))[0])
                alone.append(timed(lambda: service.publish(next(stream)))[0])
            table.row(load.size, len(verdicts) - ROUNDS, 1000 * median(both), 1000 * median(alone))


if __name__ == "__main__":
    chosen = options(__doc__, ["reuters"], [100_000])
    load = workload(chosen.collections[0], chosen.profiles[0], chosen.seed)
    with cores(1):
        deriving(load)
        voting(load)
