"""Concept drift: an up vote fades once later votes turn down documents like it."""

import numpy as np

from filter_service.engine.jit import kernel
from filter_service.engine.learning.batch import DOWN, UP
from filter_service.engine.learning.judgments import EXAMPLE
from filter_service.engine.learning.lexicon import Columns, Lexicon
from filter_service.engine.vectors import Doubles, Floats, Ints

SLACK = 0.7
"""The sum of cosines with later down votes that an up vote withretained unsupported."""
SUPPORT = 1.5
"""How many later down votes one later up vote makes good."""
HORIZON = 0.98
"""Each up vote that is retained shrinks the influence of all later votes by this factor."""


def retention(lexicon: Lexicon) -> Doubles:
    """For each judgment, from 1 down to 0 for an up vote that later votes have overturned.

    clip(2 - D / (SUPPORT * U + SLACK), 0, 1), where D and U sum its cosines with later down votes
    and with later retained up votes.
    """
    judgments, vectors = lexicon.judgments, lexicon.judgments.vectors
    labels = np.where(judgments.documents == EXAMPLE, 0, judgments.labels)
    return _retention(
        judgments.offsets,
        lexicon.starts,
        vectors.offsets,
        lexicon.columns,
        vectors.values,
        labels,
    )


@kernel
def _retention(
    judgments: Ints,
    starts: Ints,
    offsets: Ints,
    columns: Columns,
    values: Floats,
    labels: Ints,
) -> Doubles:
    """Walks back from the newest vote, so that an overturned vote supports no older one."""
    retained = np.ones(len(labels))
    later = np.zeros((starts[-1], 2))
    for profile in range(len(judgments) - 1):
        influence = 1.0  # grows for older votes, in place of shrinking the sums of the later ones
        for judgment in range(judgments[profile + 1] - 1, judgments[profile] - 1, -1):
            start, end = offsets[judgment], offsets[judgment + 1]
            if labels[judgment] == UP:
                ups, downs = 0.0, 0.0
                for entry in range(start, end):
                    ups += later[columns[entry], 0] * values[entry]
                    downs += later[columns[entry], 1] * values[entry]
                retained[judgment] = min(
                    max(2 - downs / (SUPPORT * ups + SLACK * influence), 0.0), 1.0
                )
                influence /= HORIZON ** retained[judgment]
            if labels[judgment] == UP or labels[judgment] == DOWN:
                side = 0 if labels[judgment] == UP else 1
                for entry in range(start, end):
                    later[columns[entry], side] += influence * retained[judgment] * values[entry]
    return retained
