"""From queries and votes to the rows that the index matches."""

from filter_service.engine.learning.decision import confidence
from filter_service.engine.learning.interests import (
    ALL,
    AUTO,
    DOWN,
    PASSED,
    PASSED_OVER,
    UP,
    VOTES,
    Evidence,
    Interests,
)
from filter_service.engine.learning.learner import Learner
from filter_service.engine.learning.words import term_effects

__all__ = [
    "ALL",
    "AUTO",
    "DOWN",
    "PASSED",
    "PASSED_OVER",
    "UP",
    "VOTES",
    "Evidence",
    "Interests",
    "Learner",
    "confidence",
    "term_effects",
]
