"""Benchmarks. Each prints ratios to a peer that is timed in the same run on the same cores."""

import os

for _pool in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(_pool, "1")
