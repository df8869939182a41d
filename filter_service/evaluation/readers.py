"""Simulated readers: which alerts get a vote, and when."""

import random
from collections import Counter
from collections.abc import Callable

from filter_service.errors import InputError

LATE = 2000
"""The late reader catches up at each multiple of this many documents."""

HABITS: dict[str, Callable[[int, bool], bool]] = {
    "all": lambda earlier, wanted: True,
    "fifth": lambda earlier, wanted: earlier % 5 == 0,
    "up": lambda earlier, wanted: wanted,
    "down": lambda earlier, wanted: not wanted,
    "late": lambda earlier, wanted: True,
    "none": lambda earlier, wanted: False,
}
"""Whether a reader votes, from the number of the profile's earlier alerts and their own verdict."""

Vote = tuple[str, str, bool]
"""A profile's id, a document's id, and whether the vote is up."""


class SimulatedReader:
    """`noise` is the share of alerts that the reader misjudges."""

    def __init__(self, habit: str, noise: float = 0, seed: int = 0) -> None:
        if habit not in HABITS:
            raise InputError(f"a reader is one of {', '.join(HABITS)}, not {habit!r}")
        self._habit, self._noise, self._seed = habit, noise, seed
        self._alerts: Counter[str] = Counter()
        self._waiting: list[Vote] = []
        self._published = 0

    def read(self, profile: str, document: str, relevant: bool) -> None:
        # Seeded by the pair, so that every method meets the same mistakes.
        errs = self._noise > 0 and (
            random.Random(f"{self._seed} {profile} {document}").random() < self._noise
        )
        if HABITS[self._habit](self._alerts[profile], relevant != errs):
            self._waiting.append((profile, document, relevant != errs))
        self._alerts[profile] += 1

    def votes(self, published: int) -> list[Vote]:
        """Those cast once the profiles have met this many documents."""
        due = self._habit != "late" or published // LATE > self._published // LATE
        self._published = published
        if not due:
            return []
        cast, self._waiting = self._waiting, []
        return cast
