"""The rollout of an epoch: profiles move to it a range of numbers at a time, as documents come."""

from dataclasses import dataclass

import numpy as np

from filter_service.engine.vectors import Ints

STEP_COST = 1 << 17
"""What one step learns: about a second's work, where a plain query costs 1."""
VOTE_COST, EXTRA_COST = 2, 30
"""Of each vote, and of having examples, alternatives or pseudo-relevance feedback."""
STEP_DOCUMENTS = 64


@dataclass(frozen=True, eq=False)
class Rollout:
    """The steps after the first, which is taken as the epoch begins."""

    documents: Ints
    """For each step, the sequence number of the last document before it."""
    profiles: Ints
    """The first profile number of each step, and then the end of the last."""

    @staticmethod
    def plan(costs: Ints, start: int, length: int) -> "Rollout":
        """`costs` is by profile number. The epoch has `length` documents, after number `start`."""
        firsts = 1 + np.flatnonzero(np.diff(np.cumsum(costs) // STEP_COST))
        spacing = min(STEP_DOCUMENTS, length / (len(firsts) + 1))
        delays = spacing * np.arange(1, len(firsts) + 1)
        return Rollout(start + delays.astype(np.int64), np.append(firsts, len(costs)))

    def waiting(self, documents: int) -> range:
        """The profiles that are still in the previous epoch, once so many documents are stored."""
        taken = np.searchsorted(self.documents, documents, "right")
        return range(self.profiles[taken], self.profiles[-1])

    def until_step(self, documents: int) -> int | None:
        """How many more documents come before the next step, if one is left."""
        later = self.documents[self.documents > documents]
        return int(later[0]) - documents if len(later) else None

    def pack(self) -> bytes:
        return np.concatenate([self.documents, self.profiles]).astype("<i8").tobytes()

    @staticmethod
    def unpack(stored: bytes | None) -> "Rollout":
        if stored is None:
            return AT_ONCE
        numbers = np.frombuffer(stored, "<i8")
        return Rollout(*np.split(numbers, [len(numbers) // 2]))


AT_ONCE = Rollout(np.empty(0, np.int64), np.zeros(1, np.int64))
