"""What learning hands to matching, and what matching hands back."""

from dataclasses import dataclass

from filter_service.engine.vectors import Doubles, Floats, Ints, Vectors


@dataclass(frozen=True, slots=True)
class Rows:
    """Linear tests. A profile may own several rows, and fires if any does.

    A row's margin for a document is the sum over their shared terms of
    (document weight * row weight + bonus), less the cut. The row fires at a margin of 0 or more.
    """

    profiles: Ints
    """The profile number that owns each row."""
    weights: Vectors
    bonus: Floats | None
    """Beside `weights.values`; None is all zeros."""
    cuts: Doubles


@dataclass(frozen=True, slots=True)
class Learned:
    """A batch of profiles, ready to match."""

    profiles: Ints
    rocchio: Vectors
    """One unit vector for each of `profiles`. An alert's score is the product with it."""
    rows: Rows
    """A profile whose rule alone decides has no row."""


@dataclass(frozen=True, slots=True)
class Matches:
    """Pairs, each once, ordered by document and then by profile."""

    documents: Ints
    """Positions in the batch."""
    profiles: Ints
    margins: Doubles
    """The best margin among the profile's rows."""
