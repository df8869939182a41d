"""A profile: one standing interest."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator


class Profile(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    id: str = Field(min_length=1, max_length=200)
    query: str | None = None
    rule: str | None = None
    examples: tuple[str, ...] = ()
    threshold: Literal["auto", "all"] | Annotated[float, Field(ge=0, le=1)] = "auto"
    sensitivity: float = Field(default=0, ge=-3, le=3)
    """Above 0 for more alerts and below for fewer, under the automatic threshold."""
    pseudo_feedback: bool = False
    """Widen the query with words from the stored documents that match it best."""
    language: str | None = None
    paused: bool = False
    metadata: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _can_fire(self) -> Self:
        if not (self.query or self.examples or self.rule):
            raise ValueError("a profile needs a query, examples or a rule")
        return self
