"""The fitted constants of the automatic threshold. docs/learning.md gives their formulas.

`python -m benchmarks.fitting` fits them, with an array in each field: a value for each profile.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Constants:
    # The prior logit
    base: float = -4.98
    trust_at: float = 0.598
    query: float = 0.612
    query_floor: float = 0.0144
    coverage: float = 3.2
    coverage_fade: float = 0.3
    liked: float = 1.7
    liked_floor: float = 0.0268
    short_query: float = -0.587
    explore_late: float = -0.78
    query_fade: float = 0.591
    recent_at: float = 40.0
    youth: float = 24.0
    dense_query: float = 0.0
    dense_fade: float = 0.5
    dense_liked: float = 0.0
    dense_floor: float = 0.03
    # The variances of the correction
    base_variance: float = 3.09
    coverage_variance: float = 2.37
    liked_variance: float = 5.0
    term_variance: float = 59.1
    dense_liked_variance: float = 0.0
    dense_variance: float = 0.0
    # Exploring
    explore: float = 0.35
    explore_short: float = 0.62
    explore_voted: float = 0.15
    explore_edge: float = -1.45
    long_epoch_at: float = 6700.0
    patience_found: float = 0.435
    patience: float = 0.731
    patience_short: float = 10.0
    reward: float = 1.06
    # Alerts passed over
    passed_down: float = 0.484
    passed_up: float = 0.92
    one_sided: float = 0.374


WORDS = Constants()
HYBRID = replace(
    WORDS,
    base=-6.3,
    query=0.3,
    coverage=1.8,
    liked=0.4,
    dense_query=0.95,
    dense_liked=1.2,
    dense_liked_variance=0.3,
    dense_variance=10,
)
DENSE = replace(
    HYBRID,
    base=-5.8,
    query=0,
    coverage=0,
    liked=0,
    coverage_variance=0,
    liked_variance=0,
    term_variance=0,
    dense_query=1.7,
    dense_liked=1.8,
    dense_variance=20,
)
LATENT = replace(HYBRID, dense_query=0.3, dense_liked=0.4, coverage=2.4, query=0.4, base=-5.7)

BY_MODEL = {"hybrid": HYBRID, "dense": DENSE, "lsi": LATENT}
