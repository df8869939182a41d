"""Near-identical documents: sketches find candidates, and a reading of both texts decides."""

from filter_service.engine.stories.retelling import same_story, story_text
from filter_service.engine.stories.sketches import WINDOW, RecentSketches, sketch

__all__ = ["WINDOW", "RecentSketches", "same_story", "sketch", "story_text"]
