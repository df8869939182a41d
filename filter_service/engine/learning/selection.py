"""Active learning: which documents to ask for a vote on."""

import numpy as np

from filter_service.engine.vectors import Doubles

_EVEN_CHANCE = 1.0
"""The margin at which a vote is about as likely to be up as down."""


def informativeness(margins: Doubles) -> Doubles:
    """Uncertainty sampling: the less sure the profile is of a document, the more a vote teaches."""
    return np.asarray(-np.abs(margins - _EVEN_CHANCE))
