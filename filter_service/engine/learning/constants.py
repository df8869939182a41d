"""The fitted constants of the automatic threshold. docs/learning.md gives their formulas.

`python -m benchmarks.fitting` fits them, with an array in each field: a value for each profile.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Constants:
    # The prior logit
    base: float = -5.2
    trust_at: float = 2.0
    query: float = 0.65
    query_floor: float = 0.024
    coverage: float = 2.2
    coverage_fade: float = 0.4
    liked: float = 1.2
    liked_floor: float = 0.018
    core: float = 0.4
    core_floor: float = 0.008
    short_base: float = 0.5
    short_coverage: float = 0.5
    short_liked: float = 0.3
    short_doubt: float = 0.5
    short_query: float = -0.5
    explore_late: float = -0.5
    query_fade: float = 0.3
    evenness: float = 0.8
    youth: float = 10.0
    dense_query: float = 0.0
    dense_fade: float = 0.5
    dense_liked: float = 0.0
    dense_floor: float = 0.03
    # The variances of the correction
    base_variance: float = 3.5
    coverage_variance: float = 3.0
    liked_variance: float = 3.0
    term_variance: float = 50.0
    dense_liked_variance: float = 0.0
    dense_variance: float = 0.0
    # Exploring
    explore: float = -0.1
    explore_short: float = 0.9
    explore_voted: float = 0.3
    explore_liked: float = 0.5
    explore_voted_short: float = 0.8
    explore_edge: float = -1.0
    long_epoch_at: float = 2000.0
    patience_found: float = 0.1
    patience: float = 1.2
    patience_short: float = 9.0
    reward: float = 1.1
    settled_at: float = 29.0
    # Alerts passed over
    passed_down: float = 0.7
    passed_up: float = 1.0
    one_sided: float = 0.24


WORDS = Constants()
HYBRID = replace(
    WORDS,
    base=-6.3,
    query=0.3,
    coverage=1.8,
    liked=0.4,
    core=0.3,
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
    core=0,
    coverage_variance=0,
    liked_variance=0,
    term_variance=0,
    dense_query=1.7,
    dense_liked=1.8,
    dense_variance=20,
)
LATENT = replace(HYBRID, dense_query=0.3, dense_liked=0.4, coverage=2.4, query=0.4, base=-5.7)

BY_MODEL = {"hybrid": HYBRID, "dense": DENSE, "lsi": LATENT}
