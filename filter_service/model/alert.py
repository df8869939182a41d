"""Alerts and votes. Plain dataclasses: a publish builds them by the million."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

ADMIN = "admin"
"""The owner that Python and the command line act as."""

Order = Literal["oldest", "newest", "score"]
VoteName = Literal["up", "down", "undo"]
VOTES: dict[VoteName, bool | None] = {"up": True, "down": False, "undo": None}


@dataclass(slots=True)
class Alert:
    id: int
    owner: str
    profile_id: str
    document_id: str
    score: float
    """The cosine between the document and the profile's Rocchio vector."""
    confidence: float | None
    """The estimated chance of an up vote; None unless the threshold is automatic."""
    title: str | None
    url: str | None
    source: str | None
    published: datetime | None
    created: datetime
    metadata: dict[str, Any]
    duplicate_of: str | None
    """The id of a near-identical document that this profile was already alerted to."""


@dataclass(slots=True)
class Vote:
    profile_id: str
    document_id: str
    relevant: bool
    created: datetime
