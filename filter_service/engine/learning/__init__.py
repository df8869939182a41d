"""From queries and votes to the rows that the index matches."""

from filter_service.engine.learning.interests import (
    ALL,
    AUTO,
    DOWN,
    PASSED,
    REMEMBERED,
    UP,
    Evidence,
    Interests,
)
from filter_service.engine.learning.learner import Learner, confidence

__all__ = [
    "ALL",
    "AUTO",
    "DOWN",
    "PASSED",
    "REMEMBERED",
    "UP",
    "Evidence",
    "Interests",
    "Learner",
    "confidence",
]
