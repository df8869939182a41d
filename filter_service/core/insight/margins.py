"""One profile against any documents, whether or not they pass its cut."""

from dataclasses import replace

import numpy as np

from filter_service.core.corpus import EpochModel
from filter_service.engine.rows import Learned, Matches
from filter_service.engine.vectors import Doubles, Vectors

_DEPTH = 4096.0
"""Cuts are lowered by this much, so that the index reports every document."""


def best_margins(model: EpochModel, learned: Learned, weights: Vectors) -> tuple[Doubles, Doubles]:
    """Each document's score and margin. The margin is 0 for a profile without a cut."""
    index = model.scoring.model.index()
    index.put(replace(learned, rows=replace(learned.rows, cuts=learned.rows.cuts - _DEPTH)))
    found = index.match(weights)
    margins = np.full(len(weights), -_DEPTH if len(learned.rows.cuts) else 0.0)
    margins[found.documents] = found.margins - _DEPTH
    every = Matches(np.arange(len(weights)), np.repeat(learned.profiles, len(weights)), margins)
    return index.scores(weights, every).clip(0, 1), margins
