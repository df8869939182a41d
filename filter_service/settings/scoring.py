"""The settings that shape vectors. A database remembers them."""

from pydantic import BaseModel, Field


class ScoringSettings(BaseModel):
    language: str = "english"
    weighting: str | None = None
    """SMART notation, such as ntc.ntc. The default is 1 + log tf, smoothed idf, unit length."""
    alpha: float = Field(default=1.0, ge=0)
    beta: float = Field(default=0.75, ge=0)
    gamma: float = Field(default=0.15, ge=0)
