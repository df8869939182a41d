"""ProfileBatch change: an up vote fades once later votes turn down documents like it."""

import numpy as np

from filter_service.engine.jit import kernel
from filter_service.engine.learning.batch import DOWN, UP
from filter_service.engine.learning.judgments import EXAMPLE
from filter_service.engine.learning.lexicon import Columns, Lexicon
from filter_service.engine.vectors import Doubles, Floats, Ints

SLACK = 0.7
"""The sum of cosines with later down votes that an up vote withstands unsupported."""
SUPPORT = 1.5
"""How many later down votes one later up vote makes good."""
HORIZON = 0.98
"""Each up vote that stands shrinks the say of all later votes by this factor."""


def standing(lexicon: Lexicon) -> Doubles:
    """For each ballot, from 1 down to 0 for an up vote that later votes have overturned."""
    ballots, vectors = lexicon.ballots, lexicon.ballots.vectors
    labels = np.where(ballots.documents == EXAMPLE, 0, ballots.labels)
    return _standing(
        ballots.offsets,
        lexicon.starts,
        vectors.offsets,
        lexicon.columns,
        vectors.values,
        labels,
    )


@kernel
def _standing(
    ballots: Ints,
    starts: Ints,
    offsets: Ints,
    columns: Columns,
    values: Floats,
    labels: Ints,
) -> Doubles:
    """Walks back from the newest vote, so that an overturned vote supports no older one."""
    stands = np.ones(len(labels))
    later = np.zeros((starts[-1], 2))
    for profile in range(len(ballots) - 1):
        say = 1.0  # grows for older votes, in place of shrinking the sums of the later ones
        for ballot in range(ballots[profile + 1] - 1, ballots[profile] - 1, -1):
            start, end = offsets[ballot], offsets[ballot + 1]
            if labels[ballot] == UP:
                ups, downs = 0.0, 0.0
                for entry in range(start, end):
                    ups += later[columns[entry], 0] * values[entry]
                    downs += later[columns[entry], 1] * values[entry]
                stands[ballot] = min(max(2 - downs / (SUPPORT * ups + SLACK * say), 0.0), 1.0)
                say /= HORIZON ** stands[ballot]
            if labels[ballot] == UP or labels[ballot] == DOWN:
                side = 0 if labels[ballot] == UP else 1
                for entry in range(start, end):
                    later[columns[entry], side] += say * stands[ballot] * values[entry]
    return stands
