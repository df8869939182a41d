"""Stored alerts, as columns."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from filter_service.engine.vectors import Doubles, Flags, Ints

LAYOUT = np.dtype(
    [(name, "<i8") for name in ("id", "profile", "document", "story", "duplicate_of")]
    + [(name, "<f8") for name in ("score", "confidence", "created")]
    + [("owner", "<i4")]
    + [(name, "?") for name in ("imported", "withdrawn", "leads_profile", "leads_owner")]
)
"""A stored format: a change needs a migration."""

_OPAQUE = np.dtype((np.void, LAYOUT.itemsize))
"""NumPy copies a structure field by field, and plain bytes thirty times as fast."""


class Records:
    """Each column is a view of `rows`."""

    id: Ints
    profile: Ints
    owner: Ints
    document: Ints
    """The seq of the version that raised it."""
    story: Ints
    duplicate_of: Ints
    """The seq of the version that held the profile's lead when this was raised, or else 0."""
    score: Doubles
    confidence: Doubles
    """nan unless the threshold is automatic."""
    created: Doubles
    imported: Flags
    """It came from an import, so it is listed but never sent."""
    withdrawn: Flags
    leads_profile: Flags
    """It is its profile's earliest alert in the story, among those that are not withdrawn."""
    leads_owner: Flags
    """And also its owner's earliest."""

    def __init__(self, rows: NDArray[Any]) -> None:
        self.rows = rows
        vars(self).update((name, rows[name]) for name in LAYOUT.names or ())

    def __len__(self) -> int:
        return len(self.rows)

    @staticmethod
    def of(size: int = 0, **columns: Any) -> "Records":
        """The columns that are not given are zero."""
        rows = np.zeros(size, LAYOUT)
        for name, values in columns.items():
            rows[name] = values
        return Records(rows)

    @staticmethod
    def concat(parts: Iterable["Records"]) -> "Records":
        opaque = [np.empty(0, _OPAQUE), *(part.rows.view(_OPAQUE) for part in parts)]
        return Records(np.concatenate(opaque).view(LAYOUT))

    def take(self, positions: Ints) -> "Records":
        return Records(self.rows.take(positions))

    def where(self, chosen: Flags) -> "Records":
        return Records(self.rows.compress(chosen))

    def head(self, size: int) -> "Records":
        return Records(self.rows[:size])

    def reversed(self) -> "Records":
        return self.take(np.arange(len(self))[::-1])

    def confidences(self) -> list[float | None]:
        return list(np.where(np.isnan(self.confidence), np.array(None), self.confidence).tolist())
