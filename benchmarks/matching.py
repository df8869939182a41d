"""Matching alone: the index against sparse_dot_topn, on the same ready vectors."""

import numpy as np

from benchmarks.script import THRESHOLD, Script, batches
from benchmarks.timing import Table, cores, options, timed
from benchmarks.workloads import Workload, workload
from filter_service.engine.index import ForwardIndex, Index
from filter_service.engine.rows import Learned, Rows
from filter_service.engine.vectors import Vectors

POSTING_BYTES = 3


def as_vectors(matrix) -> Vectors:
    matrix.sort_indices()
    return Vectors(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data)


def build(parts: list[Vectors]) -> Index:
    index, first = Index(), 1
    for part in parts:
        numbers = np.arange(first, first + len(part))
        index.put(Learned(numbers, part, Rows(numbers, part, None, np.full(len(part), THRESHOLD))))
        first += len(part)
    index.flush()
    return index


def bandwidth() -> float:
    """Bytes a second that this core reads from memory."""
    numbers = np.ones(50_000_000, np.int64)
    return numbers.nbytes / min(timed(numbers.sum)[0] for _ in range(3))


def measure(load: Workload) -> list:
    script = Script(load)
    profiles = [as_vectors(part) for part in batches(script.postings.T.tocsr(), 16_384)]
    documents = script.vectorizer.transform(script.sample())
    theirs = batches(documents)
    ours = [as_vectors(part) for part in theirs]
    build(profiles[:1]).match(ForwardIndex.of(ours[0]))
    script.product(documents[:50])

    building, index = timed(lambda: build(profiles))
    seconds, found = sorted(
        timed(lambda: sum(len(index.match(ForwardIndex.of(part)).profiles) for part in ours))
        for _ in range(3)
    )[1]
    peer_seconds, peer_found = timed(lambda: sum(script.product(part).nnz for part in theirs))
    count = documents.shape[0]
    postings = int(np.diff(script.postings.indptr)[documents.indices].sum(dtype=np.int64))
    rates = count / seconds, count / peer_seconds, peer_seconds / seconds
    read_once = POSTING_BYTES * postings / bandwidth()
    return [*rates, found, peer_found, postings // count, seconds / read_once, building]


def main() -> None:
    chosen = options(__doc__, ["reuters", "ohsumed", "gnad"], [100_000])
    table = Table(
        *("Collection", "Profiles", "Documents/s", "sparse_dot_topn", "Ratio"),
        *("Matches", "Its matches", "Postings a document", "Time / memory limit", "Build, s"),
    )
    for size in chosen.profiles:
        for collection in chosen.collections:
            load = workload(collection, size, chosen.seed)
            with cores(1):
                table.row(collection, size, *measure(load))


if __name__ == "__main__":
    main()
