"""Speed under each retrieval model: publishing, dense matching and `similar`."""

import argparse
import random
import shutil
import statistics
import tempfile
from itertools import islice, product
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.timing import Table, cores, timed
from benchmarks.workloads import workload
from filter_service import Document, FilterService, Profile, Settings
from filter_service.engine.analysis import Analyzer, extract
from filter_service.engine.index import ForwardIndex, Index
from filter_service.engine.retrieval import EMBEDDED
from filter_service.engine.retrieval.algebra import unit_rows
from filter_service.engine.rows import Learned, Rows
from filter_service.engine.vectors import Vectors
from filter_service.errors import InputError

SPARSE = {
    "tfidf": {"model": "tfidf"},
    "Lnu.ltu": {"weighting": "Lnu.ltu"},
    "bm25": {"model": "bm25"},
    "lm": {"model": "lm"},
}


def sparse_models(load, folder):
    _publishing(load, folder, SPARSE, profiles=100_000, documents=2000, turns=2)


def every_model(load, folder):
    _publishing(load, folder, SPARSE | {"lsi": {"model": "lsi"}}, 1000, 2000, turns=3)
    try:
        _publishing(load, folder, {name: {"model": name} for name in EMBEDDED}, 1000, 300, turns=1)
    except InputError as error:
        print(f"Skipped: {error}")


def _publishing(load, folder, models, profiles, documents, turns):
    """The same stream and profiles under each model, within one epoch; the best of the turns."""
    history = islice(load.records("history"), 1 << documents.bit_length())
    stream = [Document(**record) for record in islice(load.records("stream"), documents)]
    base = Path(tempfile.mkdtemp(dir=folder)) / "base"
    with FilterService.open(base, Settings(**next(iter(models.values())))) as service:
        service.publish((Document(**record) for record in history), history=True)
        drawn = (Profile(**record) for record in islice(load.records("profiles"), profiles))
        service.subscribe(drawn, on_refused=lambda *_: None)  # a few have only stop words
    seconds, alerts = dict.fromkeys(models, np.inf), {}
    for turn, (place, name) in product(range(turns), enumerate(models)):
        with FilterService.open(shutil.copy(base, f"{base}-{name}-{turn}")) as service:
            if place:
                service.rebuild(**models[name])
            service.warm()
            spent, found = timed(lambda service=service: len(service.publish(stream)))
        seconds[name], alerts[name] = min(seconds[name], spent), found / len(stream)
    table = Table(
        "Model", "Profiles", "Documents a second", "Against the first", "Alerts a document"
    )
    for name, spent in seconds.items():
        table.row(
            name, profiles, documents / spent, next(iter(seconds.values())) / spent, alerts[name]
        )


def dense_matching(load, _folder):
    """Random unit vectors of MiniLM's size; for hybrid, the workload's words beside them."""
    analyzer, draw = Analyzer(load.language), np.random.default_rng(0)
    queries = [record["query"] for record in load.records("profiles")]
    words = analyzer.queries(queries, [None] * len(queries))
    documents = analyzer.documents(
        extract([Document(**record) for record in load.records("stream")][:1000])
    )
    documents = documents.with_dense(unit_rows(draw.normal(size=(len(documents), 384))))
    meanings, numbers = unit_rows(draw.normal(size=(len(words), 384))), np.arange(len(words)) + 1
    products = np.zeros((len(documents), len(words)), np.float32)

    table = Table(
        "Matching", "Documents a second", "Time against NumPy's product", "Matches a document"
    )
    for name, sparse in ("dense", Vectors.of([{}] * len(words))), ("hybrid", words):
        rows = sparse.with_values(sparse.values / 5000).with_dense(meanings)
        index = Index()
        index.put(Learned(numbers, rows, Rows(numbers, rows, None, np.full(len(words), 0.195))))
        found = len(index.match(ForwardIndex.of(documents)).profiles)
        ours, bare = [], []
        for _ in range(3):
            ours.append(timed(lambda index=index: index.match(ForwardIndex.of(documents)))[0])
            bare.append(timed(lambda: np.matmul(documents.dense, meanings.T, out=products))[0])
        table.row(name, len(documents) / min(ours), min(ours) / min(bare), found / len(documents))


def similar(load, folder, size=200_000):
    """Each stored document joins halves of two from the collection, so all are different."""
    texts, draw = (
        [text.split() for text in load.texts("history") + load.texts("stream")],
        random.Random(0),
    )

    def spliced(number):
        first, second = draw.sample(texts, 2)
        return Document(
            id=str(number),
            text=" ".join(first[: len(first) // 2 + 1] + second[len(second) // 2 :]) or "-",
        )

    with FilterService.open(folder / "similar.db") as service:
        service.publish(map(spliced, range(size)), history=True)
        table = Table(
            "Stored documents", "Model", "First call, ms", "Median, ms", "Slowest of 30, ms"
        )
        for model in "tfidf", "lsi":
            if model != service.settings.model:
                service.rebuild(model=model)
            asked = draw.sample(range(size), 31)
            first, *rest = (1000 * timed(lambda n=n: service.similar(n))[0] for n in asked)
            table.row(size, model, first, statistics.median(rest), max(rest))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (every_model, sparse_models, dense_matching, similar)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    with cores(1), threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        for name, part in parts.items():
            if only in (None, name):
                part(workload("reuters", 100_000, seed=1), Path(scratch))
