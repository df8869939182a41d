"""Implicit feedback: what it means when a reader skips an alert.

Nothing, if they vote on a random few. But from someone who only votes up it is a down vote, and
the reverse. A habit is a pair of chances: of voting on a wanted alert and on an unwanted one.
Bayes' rule weighs a grid of habits by how well each explains which alerts got which votes.
"""

from itertools import product

import numpy as np

from filter_service.engine.learning.batch import MAX_SKIPPED, SKIPPED
from filter_service.engine.learning.constants import Constants
from filter_service.engine.learning.decision import expit
from filter_service.engine.learning.judgments import EXAMPLE, Judgments
from filter_service.engine.vectors import Doubles

_LOGITS = np.arange(-1.5, 3.6)
"""Alerts are counted in these bins of the prior logit."""
_SIDES = [(1, 1), (1, 0.02), (0.02, 1)]
_DILIGENCE = {0.97: 3, 0.7: 1, 0.45: 1, 0.25: 1, 0.1: 1, 0.03: 1}
_ERRORS = {-2: 0.5, -1: 1, 0: 1.5, 1: 1, 2: 0.5}
"""By how much the prior logit may be off, and the weight of each."""


def _tables() -> tuple[Doubles, Doubles, Doubles, Doubles, Doubles]:
    grid = np.array(
        [
            (on_wanted * rate, on_unwanted * rate, error, usual * likely, on_wanted != on_unwanted)
            for (on_wanted, on_unwanted), (rate, usual), (error, likely) in product(
                _SIDES, _DILIGENCE.items(), _ERRORS.items()
            )
        ]
    )
    on_wanted, on_unwanted, error, prior, one_sided = grid.T
    wanted = expit(_LOGITS[:, None] + error)
    down, up = (1 - wanted) * on_unwanted, wanted * on_wanted
    skipped = 1 - down - up
    wanted_if_skipped = wanted * (1 - on_wanted) / skipped
    return (
        np.log(np.vstack([down, skipped, up])),
        np.log(prior),
        one_sided,
        wanted,
        wanted_if_skipped,
    )


_LIKELIHOODS, _PRIOR, _ONE_SIDED, _WANTED, _WANTED_IF_SKIPPED = _tables()


def implicit_feedback(
    judgments: Judgments, logits: Doubles, constants: Constants
) -> tuple[Doubles, Doubles]:
    """For each skipped alert: how much of a vote it is, signed, and its chance to be wanted."""
    skipped = judgments.labels == SKIPPED
    bins = np.rint(logits.clip(_LOGITS[0], _LOGITS[-1]) - _LOGITS[0]).astype(np.int64)
    # Where older alerts were forgotten, so are the votes among them.
    numbers = np.where(skipped, judgments.documents, np.iinfo(np.int64).max)
    oldest = np.full(judgments.profiles, np.iinfo(np.int64).max)
    np.minimum.at(oldest, judgments.owners, numbers)
    since = np.where(judgments.total(skipped) >= MAX_SKIPPED, oldest, EXAMPLE + 1)
    counted = judgments.documents >= since[judgments.owners]

    cells = (judgments.owners * 3 + judgments.labels + 1) * len(_LOGITS) + bins
    counts = np.bincount(cells, counted, judgments.profiles * len(_LIKELIHOODS))
    # einsum, because BLAS may round a profile's row differently in another batch.
    fit = np.einsum("pc,ch->ph", counts.reshape(judgments.profiles, -1), _LIKELIHOODS)
    fit += _PRIOR + np.outer(np.log(constants.one_sided), _ONE_SIDED)
    habits = np.exp(fit - fit.max(axis=1, keepdims=True))
    habits /= habits.sum(axis=1, keepdims=True)
    before = np.einsum("ph,bh->pb", habits, _WANTED)[judgments.owners, bins]
    after = np.einsum("ph,bh->pb", habits, _WANTED_IF_SKIPPED)[judgments.owners, bins]
    # The fraction of a vote that pulls a logistic regression from `before` as `after` would.
    down = (after - before) / before * judgments.spread(constants.skipped_down)
    up = (after - before) / (1 - before) * judgments.spread(constants.skipped_up)
    weights = np.where(after < before, down, up) * skipped
    return np.where(np.abs(weights) < 0.03, 0, weights), after * skipped
