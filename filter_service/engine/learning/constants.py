"""The fitted constants of the automatic threshold. docs/learning.md gives their formulas.

`python -m benchmarks.fitting` fits them, with an array in each field: a value for each profile.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Constants:
    # The prior logit: what the query says
    base: float = -5.26
    base_examples: float = -0.6
    base_common: float = -0.745
    coverage: float = 2.69
    query: float = 0.624
    query_short: float = -0.707
    query_floor: float = 0.021
    youth: float = 45.1
    # The prior logit: what the liked documents say
    liked: float = 3.2
    liked_short: float = -1.21
    liked_floor: float = 0.0358
    cohesion: float = 0.745
    base_trust: float = -0.906
    base_trust_short: float = 1.28
    query_fade: float = 0.281
    trust_at: float = 0.404
    recent_at: float = 41.9
    # The variances of the correction
    base_variance: float = 1.96
    coverage_variance: float = 5.78
    liked_variance: float = 17.0
    term_variance: float = 1.5
    term_growth: float = 0.795
    contrast: float = 200.0
    # Exploration, and the floor under plain matches
    explore: float = 2.33
    long_epoch_at: float = 731.0
    explore_gain: float = 0.189
    reward: float = 0.957
    patience: float = 6.0
    mention_long: float = 0.592
    # Skipped alerts
    doubt: float = 1.2
    consent: float = 0.7
    shift_down: float = 1.26
    shift_up: float = 7.0
    anchor_up: float = 1.13
    anchor_down: float = 4.0
    skipped_vote: float = 0.223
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
    base=-7.16,
    base_common=-0.408,
    coverage=3.07,
    query=0.393,
    liked=1.11,
    base_trust=-0.569,
    explore=1.77,
    dense_query=1.44,
    dense_short=0.0216,
    dense_fade=0.234,
    dense_liked=0.609,
    dense_floor=0.0459,
    dense_liked_variance=0.772,
    dense_variance=7.52,
    paraphrases=True,
)
DENSE = replace(
    WORDS,
    base=-7.61,
    base_common=0.0,
    coverage=0.0,
    query=0.0,
    liked=0.0,
    base_trust=0.0,
    base_trust_short=0.0,
    coverage_variance=0.0,
    liked_variance=0.0,
    term_variance=0.0,
    explore=1.31,
    dense_query=2.71,
    dense_fade=0.37,
    dense_liked=0.429,
    dense_floor=0.0427,
    dense_liked_variance=0.384,
    dense_variance=7.2,
    paraphrases=True,
)
LATENT = replace(
    WORDS,
    base=-5.96,
    query=0.623,
    liked=1.55,
    base_trust=-0.538,
    dense_query=0.369,
    dense_fade=0.391,
    dense_liked=0.405,
    dense_floor=0.0715,
    dense_liked_variance=0.172,
    dense_variance=5.51,
)

BY_MODEL = {"hybrid": HYBRID, "dense": DENSE, "lsi": LATENT}
