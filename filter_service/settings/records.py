"""Settings for reading records as documents."""

from pydantic import BaseModel, Field


class RecordSettings(BaseModel):
    fields: dict[str, str] = Field(default_factory=dict)
    """Document field to dotted path in the record, for every source."""
