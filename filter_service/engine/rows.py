"""What learning hands to matching, and what matching hands back."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from filter_service.engine.vectors import Doubles, Floats, Ints, Vectors, take_rows


@dataclass(frozen=True, slots=True)
class Rows:
    """Linear classifiers. A profile may own several rows, and fires if any does.

    A row's margin for a document is the sum over their shared terms of
    (document weight * row weight + bonus), less the cut. The row fires at a margin of 0 or more.
    """

    profiles: Ints
    """The profile number that owns each row."""
    weights: Vectors
    bonus: Floats | None
    """For each entry of `weights`, what the term's mere presence adds. None is all zeros."""
    cuts: Doubles

    def bonus_or_zeros(self) -> Floats:
        return np.zeros_like(self.weights.values) if self.bonus is None else self.bonus

    def take(self, rows: Ints) -> "Rows":
        bonus = None if self.bonus is None else take_rows(self.weights.offsets, self.bonus, rows)[1]
        return Rows(self.profiles[rows], self.weights.take(rows), bonus, self.cuts[rows])

    @staticmethod
    def concat(parts: Sequence["Rows"]) -> "Rows":
        bonus = None
        if any(part.bonus is not None for part in parts):
            bonus = np.concatenate([part.bonus_or_zeros() for part in parts])
        return Rows(
            np.concatenate([part.profiles for part in parts]),
            Vectors.concat([part.weights for part in parts]),
            bonus,
            np.concatenate([part.cuts for part in parts]),
        )


@dataclass(frozen=True, slots=True)
class Learned:
    """A batch of profiles, ready to match."""

    profiles: Ints
    rocchio: Vectors
    """One unit vector for each of `profiles`. An alert's score is the product with it."""
    rows: Rows
    """A profile whose rule alone decides has no row."""

    @property
    def owners(self) -> Ints:
        """For each row, the position of its profile."""
        if np.array_equal(self.profiles, self.rows.profiles):
            return np.arange(len(self.profiles))
        order = np.argsort(self.profiles, kind="stable")
        return order[np.searchsorted(self.profiles, self.rows.profiles, sorter=order)]

    def take(self, positions: Ints) -> "Learned":
        """Some profiles with their rows. `positions` ascend."""
        chosen = np.zeros(len(self.profiles), np.bool_)
        chosen[positions] = True
        profiles, rows = self.profiles[chosen], self.rows.take(np.flatnonzero(chosen[self.owners]))
        same = self.rocchio is self.rows.weights and np.array_equal(profiles, rows.profiles)
        return Learned(profiles, rows.weights if same else self.rocchio.take(positions), rows)

    @staticmethod
    def concat(parts: Sequence["Learned"]) -> "Learned":
        rows = Rows.concat([part.rows for part in parts])
        same = all(part.rocchio is part.rows.weights for part in parts)
        rocchio = rows.weights if same else Vectors.concat([part.rocchio for part in parts])
        return Learned(np.concatenate([part.profiles for part in parts]), rocchio, rows)


@dataclass(frozen=True, slots=True)
class Matches:
    """Pairs, each once, ordered by document and then by profile."""

    documents: Ints
    """Positions in the batch."""
    profiles: Ints
    margins: Doubles
    """The best margin among the profile's rows."""

    @staticmethod
    def best_of(documents: Ints, profiles: Ints, margins: Doubles) -> "Matches":
        """From pairs in any order, some of them repeated."""
        pairs = documents << 32 | profiles
        order = np.argsort(pairs)
        firsts = np.flatnonzero(np.diff(pairs[order], prepend=-1))
        best = np.maximum.reduceat(margins[order], firsts)
        return Matches(documents[order[firsts]], profiles[order[firsts]], best)
