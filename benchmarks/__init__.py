"""Benchmarks. Each prints ratios to a peer that is timed in the same run on the same cores."""

import os

for _pool in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(_pool, "1")

from filter_service.engine.jit import stop_interpreting  # noqa: E402  NumPy reads those at import

stop_interpreting()  # or a small warm-up would leave the loading of kernels to the timed part
