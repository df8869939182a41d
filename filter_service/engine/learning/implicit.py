"""What it means when a reader passes over an alert.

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
    passed = 1 - down - up
    wanted_if_passed = wanted * (1 - on_wanted) / passed
    return np.log(np.vstack([down, passed, up])), np.log(prior), one_sided, wanted, wanted_if_passed


_LIKELIHOODS, _PRIOR, _ONE_SIDED, _WANTED, _WANTED_IF_PASSED = _tables()


def read_passed(
    ballots: Judgments, logits: Doubles, constants: Constants
) -> tuple[Doubles, Doubles]:
    """For each alert passed over: how much of a vote it is, signed, and its chance to be wanted."""
    passed = ballots.labels == SKIPPED
    bins = np.rint(logits.clip(_LOGITS[0], _LOGITS[-1]) - _LOGITS[0]).astype(np.int64)
    # Where older alerts were forgotten, so are the votes among them.
    numbers = np.where(passed, ballots.documents, np.iinfo(np.int64).max)
    oldest = np.full(ballots.profiles, np.iinfo(np.int64).max)
    np.minimum.at(oldest, ballots.owners, numbers)
    since = np.where(ballots.total(passed) >= MAX_SKIPPED, oldest, EXAMPLE + 1)
    counted = ballots.documents >= since[ballots.owners]

    cells = (ballots.owners * 3 + ballots.labels + 1) * len(_LOGITS) + bins
    counts = np.bincount(cells, counted, ballots.profiles * len(_LIKELIHOODS))
    # einsum, because BLAS may round a profile's row differently in another batch.
    fit = np.einsum("pc,ch->ph", counts.reshape(ballots.profiles, -1), _LIKELIHOODS)
    fit += _PRIOR + np.outer(np.log(constants.one_sided), _ONE_SIDED)
    habits = np.exp(fit - fit.max(axis=1, keepdims=True))
    habits /= habits.sum(axis=1, keepdims=True)
    before = np.einsum("ph,bh->pb", habits, _WANTED)[ballots.owners, bins]
    after = np.einsum("ph,bh->pb", habits, _WANTED_IF_PASSED)[ballots.owners, bins]
    # The fraction of a vote that pulls a logistic regression from `before` as `after` would.
    down = (after - before) / before * ballots.spread(constants.passed_down)
    up = (after - before) / (1 - before) * ballots.spread(constants.passed_up)
    weights = np.where(after < before, down, up) * passed
    return np.where(np.abs(weights) < 0.03, 0, weights), after * passed
