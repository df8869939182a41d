"""How far below break-even a profile alerts, to learn what it would otherwise never see."""

import numpy as np

from filter_service.engine.learning.batch import DOWN, UP
from filter_service.engine.learning.constants import Constants
from filter_service.engine.learning.decision import expit
from filter_service.engine.learning.judgments import Judgments
from filter_service.engine.vectors import Doubles


def exploration(
    judgments: Judgments,
    wanted: Doubles,
    logits: Doubles,
    shortness: Doubles,
    documents: int,
    constants: Constants,
) -> Doubles:
    """optimism * exp(-loss / patience), in logits, where the loss is what exploring has cost.

    Each judgment has a chance of being `wanted`, and the logit that it would get unseen.
    """
    # Without votes a profile cannot mend a mistake until the next epoch, which is this far off.
    brief = 1 / (1 + documents / constants.long_epoch_at)
    # Only someone who votes down can call off an experiment at once.
    corrects = judgments.total(judgments.labels == DOWN) > 0
    optimism = (constants.explore + constants.explore_short * shortness) * brief
    optimism += constants.explore_voted * corrects
    risky = expit(judgments.spread(constants.explore_edge) - logits)
    right = judgments.total(risky * wanted)
    wrong = judgments.total(risky * (judgments.labels != UP) * (1 - wanted))
    loss = np.maximum(wrong - constants.reward * right, 0)
    patience = constants.patience + constants.patience_short * shortness
    return np.asarray(optimism * np.exp(-loss / patience))
