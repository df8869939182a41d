"""A subject that the recent stream keeps returning to."""

from dataclasses import dataclass

from filter_service.model.insight import Hit


@dataclass(slots=True)
class Topic:
    query: str
    """The words that mark it, ready to subscribe to."""
    size: int
    """The number of recent stories about it."""
    hits: list[Hit]
    """The most typical of them. A score is the mean similarity to the others."""
