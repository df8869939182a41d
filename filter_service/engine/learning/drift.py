"""Concept drift: a vote fades once later votes on documents like its own contradict it."""

import numpy as np

from filter_service.engine.jit import kernel
from filter_service.engine.learning.batch import DOWN, SKIPPED, UP
from filter_service.engine.learning.judgments import EXAMPLE
from filter_service.engine.learning.lexicon import Columns, Lexicon
from filter_service.engine.vectors import Doubles, Floats, Ints

SLACK = 0.5
"""The sum of cosines with later opposite votes that a vote withstands unsupported."""
UP_SUPPORT, DOWN_SUPPORT = 1.5, 8.0
"""How many later opposite votes one later vote of the same kind makes good.

A down vote stands more firmly: a good profile has few, each among many up votes.
"""
HORIZON = 0.98
"""Each up vote that is retained shrinks the influence of all later votes by this factor."""


def retention(lexicon: Lexicon) -> Doubles:
    """For each judgment, from 1 down to 0 for a vote that later ones have overturned.

    clip(2 - opposed / (support * agreed + SLACK), 0, 1), where `opposed` and `agreed` sum its
    cosines with the retained votes that were cast later.
    """
    judgments, vectors = lexicon.judgments, lexicon.judgments.vectors
    labels = np.where(judgments.documents == EXAMPLE, SKIPPED, judgments.labels)
    return _retention(
        judgments.offsets, lexicon.starts, vectors.offsets, lexicon.columns, vectors.values, labels
    )


@kernel
def _retention(
    judgments: Ints, starts: Ints, offsets: Ints, columns: Columns, values: Floats, labels: Ints
) -> Doubles:
    """Walks back from the last vote, so that an overturned vote supports no earlier one."""
    retained = np.ones(len(labels))
    later = np.zeros((starts[-1] if len(labels) else 0, 2))
    for profile in range(len(judgments) - 1):
        influence = 1.0  # grows for earlier votes, in place of shrinking the sums of later ones
        for judgment in range(judgments[profile + 1] - 1, judgments[profile] - 1, -1):
            if labels[judgment] == SKIPPED:
                continue
            start, end = offsets[judgment], offsets[judgment + 1]
            side, agreed, opposed = int(labels[judgment] == DOWN), 0.0, 0.0
            for entry in range(start, end):
                agreed += later[columns[entry], side] * values[entry]
                opposed += later[columns[entry], 1 - side] * values[entry]
            support = UP_SUPPORT if labels[judgment] == UP else DOWN_SUPPORT
            share = min(max(2 - opposed / (support * agreed + SLACK * influence), 0.0), 1.0)
            retained[judgment] = share
            if labels[judgment] == UP:
                influence /= HORIZON**share
            for entry in range(start, end):
                later[columns[entry], side] += influence * share * values[entry]
    return retained
