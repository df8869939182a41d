"""A feed, as its administrator sees it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal


@dataclass(slots=True)
class Feed:
    id: int
    url: str
    """Without its password."""
    name: str
    """The `source` of its documents."""
    full_text: bool
    status: Literal["new", "ok", "failing", "gone"]
    entries: int
    failures: int
    """In a row."""
    last_error: str | None
    last_success: datetime | None
    last_entry: datetime | None
    next_poll: datetime | None


@dataclass(slots=True)
class Imported:
    added: int
    known: int
    refused: list[str]
    """Each with its place and cause."""
