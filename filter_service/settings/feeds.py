"""Settings of feed polling."""

from pydantic import BaseModel, Field


class FeedSettings(BaseModel):
    feed_interval_seconds: float = Field(default=900, ge=1, le=7 * 86_400)
    feed_timeout_seconds: float = Field(default=30, gt=0, le=600)
    """For one whole fetch, with its redirects."""
