"""The peer: what a user would write instead. It stores nothing and never learns."""

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sparse_dot_topn import sp_matmul_topn

from benchmarks.timing import timed
from benchmarks.workloads import Workload

BATCH = 500
THRESHOLD = 0.45


class Script:
    def __init__(self, workload: Workload) -> None:
        self._workload = workload
        self.vectorizer = TfidfVectorizer(sublinear_tf=True, stop_words="english", dtype=np.float32)
        self.vectorizer.fit(workload.texts("history"))
        saved = workload.folder / "script.npz"
        if not saved.exists():
            profiles = self.vectorizer.transform(p["query"] for p in workload.records("profiles"))
            sparse.save_npz(saved, profiles.T.tocsr(), compressed=False)
        self.postings = sparse.load_npz(saved)
        self._cut, self._most = THRESHOLD, 2000

    def lower_cut(self, matches: float) -> "Script":
        """Until it finds so many matches a document."""
        texts = self.sample()
        vectors = self.vectorizer.transform(texts[:: max(len(texts) // BATCH, 1)])
        self._cut, self._most = 0.01, max(self._most, round(20 * matches))
        scores = self.product(vectors).data
        self._cut = float(np.quantile(scores, max(1 - matches * vectors.shape[0] / len(scores), 0)))
        return self

    def product(self, vectors):
        return sp_matmul_topn(vectors, self.postings, top_n=self._most, threshold=self._cut)

    def sample(self) -> list[str]:
        """The stream, thinned evenly beyond 100,000 profiles, where all of it takes too long."""
        texts = self._workload.texts("stream")
        return texts[:: max(1, min(self._workload.size // 100_000, len(texts) // BATCH))]

    def rate(self) -> tuple[float, float]:
        """Documents a second from text, warm, and matches a document."""
        texts = self.sample()
        self._run(texts[:50])
        seconds, matches = timed(lambda: self._run(texts))
        return len(texts) / seconds, matches / len(texts)

    def _run(self, texts: list[str]) -> int:
        return sum(self.product(self.vectorizer.transform(part)).nnz for part in batches(texts))


def batches(items, size=BATCH):
    """Slices of a list or of a matrix's rows."""
    total = items.shape[0] if hasattr(items, "shape") else len(items)
    return [items[first : first + size] for first in range(0, total, size)]
