"""Plain profiles, which have words alone. A row is then its query times one number.

So three numbers, its *calibration*, hold all that was learned, and are cheap to store.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from filter_service.engine.jit import kernel
from filter_service.engine.learning.automatic import decide
from filter_service.engine.learning.background import Background
from filter_service.engine.learning.constants import WORDS
from filter_service.engine.learning.judgments import Judgments
from filter_service.engine.learning.lexicon import Lexicon
from filter_service.engine.rows import Bonus, Rows
from filter_service.engine.vectors import Flags, Ids, Ints, Vectors, row_sums

CALIBRATION = np.dtype(
    [("profile", "<u4"), ("query", "<i8"), ("scale", "<f4"), ("bonus", "<f4"), ("cut", "<f8")]
)
"""`query` is a hash, which tells whether the profile still has the query that was learned."""


@dataclass(frozen=True)
class Calibrations:
    """Those of one epoch and one set of settings. Several threads may learn with them at once."""

    known: NDArray[Any] = field(default_factory=lambda: np.zeros(1, CALIBRATION))
    """By profile number."""
    new: list[NDArray[Any]] = field(default_factory=list)
    """Those that had to be learned, a batch at a time."""

    @staticmethod
    def of(parts: Sequence[NDArray[Any]]) -> "Calibrations":
        """A later part overrides an earlier one."""
        last = max((int(part["profile"].max()) for part in parts), default=0)
        known = np.zeros(last + 1, CALIBRATION)
        for part in parts:
            known.put(part["profile"], part)
        return Calibrations(known)


def plain_rows(
    background: Background, profiles: Ints, queries: Vectors, names: Flags, stored: Calibrations
) -> Rows:
    """As `decide`. The rows are the same to the last bit, whether or not they were known."""
    hashes = _hashes(queries.offsets, queries.terms, queries.values.view(np.uint32), names)
    own = stored.known.take(profiles, mode="clip")
    if len(new := np.flatnonzero((own["profile"] != profiles) | (own["query"] != hashes))):
        unknown = queries if len(new) == len(queries) else queries.take(new)
        lexicon = Lexicon(unknown, Judgments.of(len(new), {}, background.weigh))
        rows = decide(background, unknown, lexicon, names[new], WORDS)
        scales = row_sums(rows.weights.offsets, rows.weights.values)
        scales /= np.maximum(row_sums(unknown.offsets, unknown.values), 1e-30)
        columns = profiles[new], hashes[new], scales, rows.bonus_or_zeros().amounts, rows.cuts
        own[new] = np.rec.fromarrays(columns, dtype=CALIBRATION)
        stored.new.append(own[new])
    weights = queries.with_values(queries.values * np.repeat(own["scale"], queries.lengths))
    bonus = Bonus(own["bonus"].copy(), np.ones(len(queries.terms), np.bool_))
    return Rows(np.arange(len(queries)), weights, bonus, own["cut"].copy())


@kernel
def _hashes(offsets: Ints, terms: Ints, weights: Ids, names: Flags) -> Ints:
    hashes = np.empty(len(names), np.int64)
    for row in range(len(names)):
        key = 1 + int(names[row])
        for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            key = (key + (terms[entry] ^ int(weights[entry]))) * 0x2545F4914F6CDD1D
            key ^= (key >> 32) & 0xFFFFFFFF
        hashes[row] = key
    return hashes
