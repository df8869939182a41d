"""Near-duplicates: MinHash sketches find candidates, and a comparison of both texts decides."""

from filter_service.engine.dedup.minhash import WINDOW, MinHashIndex, sketch
from filter_service.engine.dedup.verify import is_near_duplicate, story_text

__all__ = ["WINDOW", "MinHashIndex", "is_near_duplicate", "sketch", "story_text"]
