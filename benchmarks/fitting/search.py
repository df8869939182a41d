"""Gradient ascent on replayed utility, by an evolution strategy with mirrored samples.

Likelihood cannot fit these constants alone: what a profile learns depends on what it dares to
alert on. Each topic of a replay gets its own reader and random step, and is replayed with the
opposite step. Both are also replayed without votes, to see whether the votes did harm.
"""

from functools import cache

import numpy as np

from benchmarks.fitting.episodes import play
from benchmarks.fitting.streams import Stream
from filter_service.evaluation.measures import HARM

READER_SHARES = {
    "none": 1.1, "best": 1.8, "top": 1.6, "start": 1.6, "setup": 1.6, "fifth": 1.1, "all": 1.4,
    "up": 0.5, "down": 0.3, "late": 0.2, "noisy": 0.3, "daily-best": 0.3,
}  # fmt: skip
F05_SHARE, FLOOD_SHARE, HARM_SHARE = 0.05, 0.05, 0.07
PLAN = {
    # Pairs of episodes in a step, fewer where an episode is long, and the share of the objective.
    "reuters": (56, 1.1), "ohsumed": (28, 1.2), "gnad": (48, 0.9), "med": (96, 1.0),
    "cranfield": (128, 0.85), "npl": (80, 0.85),
    "reuters-broad": (20, 0.6), "ohsumed-broad": (20, 0.6),
    "reuters-examples": (12, 0.15), "ohsumed-examples": (12, 0.25),
    "reuters-titles": (24, 0.3), "subjects": (12, 0.1),
}  # fmt: skip
SMALL = ("gnad", "med", "cranfield", "subjects")
SHORTENED = 4000
"""What some orders keep of a large collection."""

SUMMANDS = {
    "base": 0.12, "base_common": 0.06, "base_trust": 0.16, "base_trust_short": 0.24,
    "query_short": 0.1, "query_fade": 0.06, "liked_short": 0.12, "cohesion": 0.1,
    "term_growth": 0.1, "explore": 0.14, "explore_gain": 0.1, "reward": 0.15,
    "base_examples": 0.2, "mention_long": 0.08, "doubt": 0.16, "consent": 0.16,
    "dense_short": 0.1, "dense_fade": 0.06,
}  # fmt: skip
"""The size of a trial step, for constants that move by adding."""
FACTORS = {
    "query": 0.05, "coverage": 0.06, "liked": 0.08, "query_floor": 0.1, "liked_floor": 0.1,
    "dense_query": 0.05, "dense_liked": 0.1, "dense_floor": 0.1,
}  # fmt: skip
"""The same in logarithms, for those that move by multiplying. Any other has 0.22."""

stream = cache(Stream)


def search(start, free, names, model, steps, seed=0, rate=0.35):
    """Gives `start` with the `free` constants fitted on the named collections."""
    random = np.random.default_rng(seed)
    place, momentum, scale, trail = np.zeros(len(free)), np.zeros(len(free)), 0.0, []
    shares = np.array(list(READER_SHARES.values()))
    for step in range(1, steps + 1):
        gradient = np.zeros(len(free))
        for name in names:
            (pairs, share), met = PLAN[name], _any_order(name, model, random)
            topics = np.resize(random.permutation(len(met.relevant)), pairs)
            readers = random.choice(list(READER_SHARES), pairs, p=shares / shares.sum())
            noise = random.standard_normal((pairs, len(free)))
            played = play(
                met,
                np.tile(topics, 4),
                [*readers, *readers, *["none"] * (2 * pairs)],
                _constants(start, free, place + np.vstack([noise, -noise] * 2)),
                np.tile(random.integers(1 << 30, size=pairs), 4),
                growth=0.3,
            )
            ahead, back = _objective(played).reshape(2, pairs)
            gradient += share * (ahead - back) @ noise / pairs
        momentum += 0.3 * (gradient - momentum)
        scale += (gradient**2 - scale) / min(step, 20)
        # The pull back to the start keeps a constant that hardly matters from wandering.
        move = momentum / np.sqrt(scale + np.mean(scale) / 2 + 1e-12) - 0.004 * place
        place += rate * (1.15 - step / steps) * move
        trail.append(place.copy())
    settled = np.mean(trail[len(trail) * 2 // 3 :], axis=0)
    return {k: float(f"{v[0]:.3g}") for k, v in _constants(start, free, settled[None]).items()}


def measure(constants, name, model, readers):
    """Each reader's mean utility, and the share of the topics that it harms."""
    met = stream(name, model, 0, True, SHORTENED if "-" in name else None)
    count, readers = len(met.relevant), ["none", *readers]
    topics = np.tile(np.arange(count), len(readers))
    same = {key: np.full(len(topics), float(value)) for key, value in constants.items()}
    played = play(met, topics, np.repeat(readers, count), same, topics, growth=0.15)
    unvoted, *utilities = played.utility.reshape(-1, count)
    return np.mean(utilities, axis=1), np.mean(unvoted - utilities > HARM, axis=1)


def _any_order(name, model, random):
    """The last order of a small collection has no history, and that of a large one is short."""
    if name in SMALL:
        order = int(random.integers(6))
        return stream(name, model, order, order != 5, None)
    order = int(random.integers(3))
    return stream(name, model, order, True, SHORTENED if order == 2 or "-" in name else None)


def _objective(played):
    """For the first half of the episodes. The second half repeats them without votes."""
    voted, unvoted = played.utility.reshape(2, -1)
    harm = np.clip(0.5 + (unvoted - voted - HARM) / HARM, 0, 1)
    others = F05_SHARE * played.f05 - FLOOD_SHARE * played.flood
    return voted + others[: len(voted)] - HARM_SHARE * harm


def _constants(start, free, places):
    """A unit of `places` is the size of a trial step."""
    constants = {name: np.full(len(places), float(value)) for name, value in start.items()}
    for name, moves in zip(free, places.T, strict=True):
        if name in SUMMANDS:
            constants[name] += SUMMANDS[name] * moves
        else:
            constants[name] *= np.exp(FACTORS.get(name, 0.22) * moves)
    return constants
