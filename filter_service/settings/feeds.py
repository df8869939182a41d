"""Settings of feed polling."""

from pydantic import BaseModel


class FeedSettings(BaseModel):
    pass
