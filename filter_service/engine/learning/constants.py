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
    # Alerts passed over
    passed_down: float = 1.23
    passed_up: float = 0.75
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
    base=-6.76,
    query=0.35,
    query_floor=0.012,
    short_query=-0.3,
    coverage=2.46,
    liked=0.8,
    liked_variance=5.69,
    term_variance=11.1,
    trust_at=1.0,
    explore=0.5,
    explore_short=1.0,
    patience_short=5.0,
    dense_query=1.2,
    dense_short=0.1,
    dense_fade=0.459,
    dense_liked=0.816,
    dense_floor=0.036,
    dense_liked_variance=0.499,
    dense_variance=8.89,
    paraphrases=True,
)
DENSE = replace(
    HYBRID,
    base=-6.2,
    query=0.0,
    coverage=0.0,
    liked=0.0,
    coverage_variance=0.0,
    liked_variance=0.0,
    term_variance=0.0,
    dense_query=1.9,
    dense_liked=1.5,
    dense_variance=50.0,
)
LATENT = replace(
    HYBRID,
    base=-5.6,
    query=0.5,
    coverage=2.6,
    liked=1.0,
    term_variance=20.0,
    dense_query=0.3,
    dense_liked=0.3,
    dense_floor=0.05,
    dense_liked_variance=0.2,
    dense_variance=5.0,
    paraphrases=False,
)

BY_MODEL = {"hybrid": HYBRID, "dense": DENSE, "lsi": LATENT}
