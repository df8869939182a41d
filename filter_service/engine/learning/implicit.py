"""Implicit feedback: what it means when a reader skips an alert.

From someone who votes both ways, nothing. From someone who only votes up, it is a down vote as far
as they are diligent: whoever likes the day's best story has said little about the rest. From
someone who only votes down, it is the reverse.
"""

import numpy as np

from filter_service.engine.learning.batch import DOWN, MAX_SKIPPED, SKIPPED, UP
from filter_service.engine.learning.constants import Constants
from filter_service.engine.learning.decision import Labels, expit
from filter_service.engine.learning.judgments import EXAMPLE, Judgments
from filter_service.engine.vectors import Doubles, Flags

_ONE_SIDED = 40
"""A reader is one-sided by the share of their votes on that side, to this power."""
_NEGLIGIBLE = 0.02
"""Smaller weights are dropped, which spares the regression those alerts."""


def with_implicit_feedback(
    judgments: Judgments, explicit: Labels, logits: Doubles, constants: Constants
) -> Labels:
    """Gives each skipped alert a soft label: its prior logit, shifted by what the skip says.

    Such labels also anchor the regression, which votes on one side alone would drag along.
    """
    counted, chances = _counted(judgments), expit(logits)
    ups, downs = (judgments.total(counted & (judgments.labels == side)) for side in (UP, DOWN))
    only_up, only_down = ((n / np.maximum(ups + downs, 1)) ** _ONE_SIDED for n in (ups, downs))
    # Diligence is the votes cast over the votes that the prior expects from a reader of everything.
    wanted, unwanted = (judgments.total(counted * p) + 1 for p in (chances, 1 - chances))
    against = only_up * np.minimum(ups / wanted, 1) ** 2
    in_favour = only_down * np.minimum(downs / unwanted, 1) ** 2

    shift = constants.consent * only_down + constants.shift_up * in_favour
    shift -= constants.doubt * only_up + constants.shift_down * against
    weights = constants.anchor_up * only_up + constants.anchor_down * only_down
    weights *= weights > _NEGLIGIBLE
    votes = constants.skipped_vote * (in_favour - against) * (weights > 0)
    skipped = judgments.labels == SKIPPED
    return Labels(
        np.where(skipped, expit(logits + judgments.spread(shift)), explicit.targets),
        np.where(skipped, judgments.spread(weights), explicit.weights),
        np.where(skipped, judgments.spread(votes), explicit.votes),
    )


def _counted(judgments: Judgments) -> Flags:
    """What shows the reader's habit: no examples, and no votes from among forgotten skips."""
    skipped = judgments.labels == SKIPPED
    oldest = np.full(judgments.profiles, np.iinfo(np.int64).max)
    np.minimum.at(oldest, judgments.owners[skipped], judgments.documents[skipped])
    since = np.where(judgments.total(skipped) >= MAX_SKIPPED, oldest, EXAMPLE + 1)
    return np.asarray(judgments.documents >= since[judgments.owners])
