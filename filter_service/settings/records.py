"""Settings for reading records as documents."""

from typing import Literal

from pydantic import BaseModel, Field, field_validator


class RecordSettings(BaseModel):
    fields: dict[str, str] = Field(default_factory=dict)
    """Document field to dotted path in the record, for every source."""
    date_order: Literal["dmy", "mdy"] | None = None
    """How to read 01/02/2026. Without it, such a date is refused."""

    @field_validator("fields")
    @classmethod
    def _plain_names(cls, fields: dict[str, str]) -> dict[str, str]:
        return {name.strip().lower(): path.strip() for name, path in fields.items()}
