"""The fitted constants of the automatic threshold. docs/learning.md gives their formulas.

`python -m benchmarks.fitting` fits them, with an array in each field: a value for each profile.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Constants:
    # The prior logit
    base: float = -5.35
    query: float = 0.621
    short_query: float = -0.432
    query_floor: float = 0.0115
    query_fade: float = 0.634
    coverage: float = 2.5
    coverage_fade: float = 0.0633
    liked: float = 1.7
    liked_floor: float = 0.0253
    trust_at: float = 0.931
    recent_at: float = 24.8
    youth: float = 18.3
    # The variances of the correction
    base_variance: float = 5.04
    coverage_variance: float = 8.39
    liked_variance: float = 6.56
    term_variance: float = 15.8
    contrast: float = 131.0
    # Exploring
    explore: float = 0.62
    explore_short: float = 1.05
    explore_voted: float = 0.318
    explore_edge: float = -2.0
    long_epoch_at: float = 1550.0
    patience: float = 0.954
    patience_short: float = 5.29
    reward: float = 0.856
    # Skipped alerts
    skipped_down: float = 1.23
    skipped_up: float = 0.75
    one_sided: float = 0.168
    # A dense space
    dense_query: float = 0.0
    dense_short: float = 0.0
    dense_fade: float = 0.0
    dense_liked: float = 0.0
    dense_floor: float = 0.0
    dense_liked_variance: float = 0.0
    dense_variance: float = 0.0
    paraphrases: bool = False
    """Whether a high cosine is enough for an alert: not in a space fitted to a small sample."""


WORDS = Constants()
HYBRID = replace(
    WORDS,
    base=-7.28,
    query=0.327,
    short_query=0.164,
    query_floor=0.0166,
    coverage=2.86,
    liked=0.746,
    trust_at=1.34,
    liked_variance=7.08,
    term_variance=11.9,
    explore=0.366,
    explore_short=1.2,
    patience_short=4.72,
    dense_query=1.28,
    dense_short=0.204,
    dense_fade=0.375,
    dense_liked=0.869,
    dense_floor=0.0363,
    dense_liked_variance=0.642,
    dense_variance=11.1,
    paraphrases=True,
)
DENSE = replace(
    WORDS,
    base=-6.62,
    query=0.0,
    coverage=0.0,
    liked=0.0,
    coverage_variance=0.0,
    liked_variance=0.0,
    term_variance=0.0,
    dense_query=1.97,
    dense_fade=0.353,
    dense_liked=0.792,
    dense_floor=0.0304,
    dense_liked_variance=0.55,
    dense_variance=10.3,
    paraphrases=True,
)
LATENT = replace(
    WORDS,
    base=-6.02,
    query=0.64,
    liked=1.01,
    dense_query=0.311,
    dense_fade=0.462,
    dense_liked=0.294,
    dense_floor=0.0642,
    dense_liked_variance=0.22,
    dense_variance=6.71,
)

BY_MODEL = {"hybrid": HYBRID, "dense": DENSE, "lsi": LATENT}
