"""How far below break-even a profile alerts, to learn what it would otherwise never see."""

import numpy as np

from filter_service.engine.learning.background import Background
from filter_service.engine.learning.constants import Constants
from filter_service.engine.learning.decision import BREAK_EVEN, expit
from filter_service.engine.learning.judgments import Judgments
from filter_service.engine.vectors import Doubles


def exploration(
    background: Background,
    judgments: Judgments,
    votes: Doubles,
    logits: Doubles,
    constants: Constants,
) -> Doubles:
    """optimism + explore_gain * asinh(what the risky alerts have gained), in logits.

    Each judgment has its signed share of a vote, and the logit that it would get unseen.
    """
    # Without votes a profile cannot mend a mistake until the next epoch, which is this far off.
    brevity = 1 / (1 + background.documents / constants.long_epoch_at)
    optimism = constants.explore * brevity * background.reliability
    risky = expit(BREAK_EVEN - logits)
    right, wrong = (judgments.total(risky * np.maximum(side, 0)) for side in (votes, -votes))
    gain = constants.reward * right - wrong
    return np.asarray(optimism + constants.explore_gain * np.arcsinh(gain / 2))
