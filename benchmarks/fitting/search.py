"""Gradient ascent on replayed utility, by an evolution strategy with mirrored samples.

Likelihood cannot fit these constants alone: what a profile learns depends on what it dares to
alert on. Each topic of a replay gets its own random step, and is replayed with the opposite one.
"""

from functools import cache

import numpy as np

from benchmarks.fitting.episodes import play
from benchmarks.fitting.streams import Stream

READER_SHARES = {
    "all": 0.55, "noisy": 0.25, "fifth": 0.04, "up": 0.03, "down": 0.03,
    "some-up": 0.02, "some-down": 0.03, "late": 0.02, "none": 0.03,
}  # fmt: skip
F05_SHARE = 0.1
FLOOD_SHARE = 0.1
PAIRS = {
    "ohsumed": 16,
    "reuters": 32,
    "gnad": 24,
    "mixed": 12,
    "med": 48,
    "cranfield": 96,
    "npl": 64,
}
"""Fewer where an episode is long."""
SHARES = {"reuters": 2.5, "mixed": 0.7, "gnad": 0.6}
"""Of the objective; the others have 1."""
ORDERS = 4
SIGNED = (
    "short",
    "query_fade",
    "base",
    "explore",
    "commonness",
    "reward",
    "coverage_fade",
    "dense_fade",
    "dense_short",
)
"""Constants that start with one of these move by adding; the rest, by multiplying."""

stream = cache(Stream)


def search(start, free, names, model, steps, seed=0, rate=0.3):
    """Gives `start` with the `free` constants fitted on the named collections."""
    random = np.random.default_rng(seed)
    place, momentum, scale = np.zeros(len(free)), np.zeros(len(free)), 0.0
    trail = [place.copy()]
    for step in range(1, steps + 1):
        gradient = np.zeros(len(free))
        for name in names:
            reader = random.choice(list(READER_SHARES), p=list(READER_SHARES.values()))
            order = int(random.integers(ORDERS))
            met = stream(name, model, order, order != ORDERS - 1)
            pairs = PAIRS[name] * (1 if reader in ("all", "noisy", "up") else 2)
            topics = np.resize(random.permutation(len(met.relevant)), pairs)
            noise = random.standard_normal((pairs, len(free)))
            tried = _constants(start, free, place + np.vstack([noise, -noise]))
            luck = np.tile(random.integers(1 << 30, size=pairs), 2)
            played = play(met, np.tile(topics, 2), reader, tried, luck)
            ahead, back = (
                played.utility + F05_SHARE * played.f05 - FLOOD_SHARE * played.flood
            ).reshape(2, pairs)
            gradient += SHARES.get(name, 1) * (ahead - back) @ noise / pairs
        momentum += 0.3 * (gradient - momentum)
        scale += (gradient**2 - scale) / min(step, 20)
        # The pull back to the start keeps a constant that hardly matters from wandering.
        place += rate * (momentum / np.sqrt(scale + np.mean(scale) / 2 + 1e-12) - 0.005 * place)
        trail.append(place.copy())
    settled = np.mean(trail[len(trail) // 2 :], axis=0)
    return {k: float(f"{v[0]:.3g}") for k, v in _constants(start, free, settled[None]).items()}


def measure(constants, name, model, reader):
    """Mean utility, over several orders where a collection has few topics."""
    utilities = []
    for order in range(ORDERS - 1 if name in ("gnad", "mixed", "med") else 1):
        met = stream(name, model, order, True)
        topics = np.arange(len(met.relevant))
        same = {key: np.full(len(topics), float(value)) for key, value in constants.items()}
        utilities.append(play(met, topics, reader, same, topics, growth=0.1).utility.mean())
    return np.mean(utilities)


def _constants(start, free, places):
    """A unit of `places` is the size of a trial step."""
    constants = {name: np.full(len(places), float(value)) for name, value in start.items()}
    for name, moves in zip(free, places.T, strict=True):
        if name.endswith(("variance", "_at")) or name.startswith(
            ("patience", "one_sided", "youth")
        ):
            constants[name] *= np.exp(0.25 * moves)
        elif name.startswith(SIGNED):
            constants[name] += (
                0.15 if name.startswith(("base", "explore", "short", "reward")) else 0.07
            ) * moves
        else:
            constants[name] *= np.exp(
                (0.06 if name in ("query", "coverage", "dense_query") else 0.12) * moves
            )
    return constants
