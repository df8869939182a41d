"""Simulated readers: which alerts get a vote, and when."""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from filter_service.errors import InputError

BATCH = 20
"""Documents published at once. No reader votes more often than after each batch."""
SITTINGS = 20
ALWAYS = 1 << 30


@dataclass(frozen=True)
class Habit:
    """How someone votes on one profile's alerts."""

    up: bool = True
    down: bool = True
    every: int = 1
    """Reads one alert in so many."""
    first: int = ALWAYS
    """Reads none after so many."""
    pause: int | None = BATCH
    """Documents between two sittings. None spreads `SITTINGS` of them over the stream."""
    looks_at: int = ALWAYS
    """At a sitting, reads only so many alerts: those with the highest confidence."""
    votes: int = ALWAYS
    """Ends a sitting after so many votes."""
    setup: int = 0
    """Before the stream, votes so many times on the first of the near misses."""

    def interval(self, documents: int) -> int:
        """The documents between two sittings, in a stream of this length."""
        return self.pause or BATCH * max(documents // (SITTINGS * BATCH), 1)


HABITS = {
    "all": Habit(),
    "fifth": Habit(every=5),
    "up": Habit(down=False),
    "down": Habit(up=False),
    "late": Habit(pause=2000),
    "best": Habit(down=False, pause=None, looks_at=3, votes=1),
    "top": Habit(pause=None, looks_at=3),
    "start": Habit(first=10),
    "setup": Habit(first=0, setup=10),
    "none": Habit(first=0),
}


class Vote(NamedTuple):
    profile: str
    document: str
    up: bool


class SimulatedReader:
    """Meets a stream of so many `documents`, and misjudges the share `noise` of what it reads."""

    def __init__(self, habit: str, documents: int, noise: float = 0, seed: int = 0) -> None:
        if habit not in HABITS:
            raise InputError(f"a reader is one of {', '.join(HABITS)}, not {habit!r}")
        self.habit, self._noise, self._seed = HABITS[habit], noise, seed
        self._interval = self.habit.interval(documents)
        self._alerts: Counter[str] = Counter()
        self._unread: dict[str, list[tuple[float, Vote]]] = defaultdict(list)

    def judge(self, profile: str, document: str, relevant: bool) -> Vote:
        # Seeded by the pair, so that every method meets the same mistakes.
        errs = self._noise > 0 and (
            random.Random(f"{self._seed} {profile} {document}").random() < self._noise
        )
        return Vote(profile, document, relevant != errs)

    def receive(self, profile: str, document: str, relevant: bool, confidence: float) -> None:
        earlier = self._alerts[profile]
        self._alerts[profile] += 1
        if earlier < self.habit.first and earlier % self.habit.every == 0:
            self._unread[profile].append((confidence, self.judge(profile, document, relevant)))

    def votes(self, published: int) -> list[Vote]:
        """Those cast once the profiles have met this many documents."""
        if published % self._interval:
            return []
        habit, cast = self.habit, []
        for unread in self._unread.values():
            if habit.looks_at < ALWAYS:
                unread.sort(key=lambda alert: -alert[0])
            read = [vote for _, vote in unread[: habit.looks_at]]
            cast += [vote for vote in read if (habit.up if vote.up else habit.down)][: habit.votes]
        self._unread.clear()
        return cast
